package engine

// FeedWatchdog lets a test stand in for systemd.
var FeedWatchdog = feedWatchdog
