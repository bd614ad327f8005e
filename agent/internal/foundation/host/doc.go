// Package host finds plugins, runs each as a process through hashicorp/go-plugin,
// and replaces one that exits or hangs.
//
// Start with [Host], which hands out an [Input], a [Stream], a [Processor], an [Analyzer] or an [Output].
// Behind each stands a supervisor (supervisor.go), which restarts the plugin's process (process.go) and
// configures the new one as the old one was. Polls and their answers travel in polls.go.
//
// Nothing that a plugin sends is trusted. Its size is limited (limits.go), its values are checked
// (unpack.go), and secrets are masked in its texts (redact.go).
package host
