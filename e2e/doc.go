// Package e2e tests the built programs, with real processes and real servers.
//
// TestMain builds the programs once. Each test then makes a site, which is a temporary folder with a pipeline, and
// runs commands and agents in it. Start with site_rig_test.go. The other files named *_rig_test.go hold what several
// tests share: assertions, HTTP calls, databases, ropes, bills, the browser and a fleet.
package e2e
