// Package copytest has only tests: those of package copies. They need the real summaries, which a test of the
// foundation may not import.
package copytest
