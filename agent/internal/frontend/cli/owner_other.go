//go:build !unix

package cli

func mayWrite(string, string) error { return nil }
