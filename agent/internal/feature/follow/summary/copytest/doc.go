// Package copytest has only tests: those of package copies. They need the real summaries, which a test of the
// foundation may not import.
//
// Most of the time goes on syncs, so the tests run in parallel. Those that start a process do not, since a child has
// the locks of the other tests' folders for a moment.
package copytest
