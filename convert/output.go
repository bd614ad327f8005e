package convert

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// readInflux adds an InfluxDB output. readTarget reads the settings that differ between its two versions.
func readInflux(s *section, p *pipeline, readTarget func(*section, *pairs)) {
	urls := s.texts("urls")
	if url := s.text("url"); url != "" {
		urls = append(urls, url)
	}
	url := cmp.Or(cmp.Or(urls...), "http://localhost:8086")
	isHTTPOrVariable := strings.HasPrefix(url, "http") || strings.HasPrefix(url, "${")
	if !isHTTPOrVariable || strings.ContainsAny(url, "@?#") {
		s.reportDropped("the whole output, since Rollcall needs an http or https address with no credentials or query in it")
		return
	}
	if len(urls) > 1 {
		s.reportDropped("every address in urls but the first; Telegraf picks one for each write, and Rollcall has one for each output")
	}

	var keys pairs
	keys.set("url", url)
	readTarget(s, &keys)
	if encoding := s.text("content_encoding"); encoding == "" || encoding == "gzip" {
		keys.set("gzip", true)
	}
	keys.setDuration("timeout", s.duration("timeout"))
	if !strings.HasPrefix(url, "http://") {
		readTLS(s, &keys)
	}
	s.reportUnread()
	p.addOutput("influxdb", keys)
}

func readInfluxV1Target(s *section, keys *pairs) {
	keys.set("database", cmp.Or(s.text("database"), "telegraf"))
	keys.setText("retention_policy", s.text("retention_policy"))
	keys.setText("username", s.text("username"))
	keys.setText("password", s.text("password"))
	if s.flag("skip_database_creation") {
		keys.set("create_database", false)
	}
	if s.flag("influx_uint_support") {
		s.reportDifference("unsigned values are written as signed ones; %s", typeConflict)
	}
}

func readInfluxV2Target(s *section, keys *pairs) {
	org := s.text("organization")
	bucket := s.text("bucket")
	if org == "" || bucket == "" {
		s.reportDifference("Rollcall needs both org and bucket; add what is missing")
	}
	keys.setText("org", org)
	keys.setText("bucket", bucket)
	keys.setText("token", s.text("token"))
	if s.flag("influx_uint_support") {
		keys.set("unsigned", true)
	}
}

func readTLS(s *section, keys *pairs) {
	for _, name := range []string{"ca", "cert", "key"} {
		path := s.text("tls_" + name)
		warnIfRelative(s, path)
		keys.setText("tls."+name, path)
	}
	keys.setText("tls.server_name", s.text("tls_server_name"))
	if s.flag("insecure_skip_verify") {
		keys.set("tls.skip_verify", true)
	}
}

func warnIfRelative(s *section, path string) {
	if path != "" && !filepath.IsAbs(path) && !strings.HasPrefix(path, "${") {
		s.reportDifference("a relative path starts at the pipeline's file, not at the working directory")
	}
}

// fileFormats maps Telegraf's data formats to Rollcall's.
var fileFormats = map[string]string{"influx": "influx", "json": "jsonl", "csv": "csv"}

// readFileOutput adds an output for each of the files that Telegraf writes.
func readFileOutput(s *section, p *pipeline) {
	dataFormat := cmp.Or(s.text("data_format"), "influx")
	format, ok := fileFormats[dataFormat]
	if !ok {
		s.reportDropped("the whole output, since Rollcall does not write the format %q", dataFormat)
		return
	}

	shared := onePair("format", format)
	if format != "influx" {
		s.reportDifference("the file has Rollcall's own %s layout; give it a new path, and adapt whatever reads it", format)
	}
	if format == "influx" && s.flag("influx_uint_support") {
		shared.set("unsigned", true)
	}
	rotation := readRotation(s)

	files := s.texts("files")
	if len(files) == 0 {
		files = []string{"stdout"}
	}
	for _, file := range files {
		if file == "stdout" {
			p.addOutput("file", slices.Concat(onePair("path", "-"), shared))
			continue
		}
		warnIfRelative(s, file)
		p.addOutput("file", slices.Concat(onePair("path", file), shared, rotation))
	}
	s.reportUnread()
}

func readRotation(s *section) pairs {
	var keys pairs
	keys.setDuration("rotate_age", s.duration("rotation_interval"))
	size := readSize(s, "rotation_max_size")
	isNonZeroOrVariable := strings.ContainsAny(size, "123456789$")
	if isNonZeroOrVariable {
		keys.set("rotate_size", size)
	}
	if len(keys) == 0 {
		return nil
	}
	switch keep := s.integer("rotation_max_archives"); {
	case keep > 0:
		keys.set("keep", keep)
	case keep == 0:
		s.reportDifference("all rotated files are kept, unless you set keep")
	}
	return keys
}

// readSize reads a size, which Telegraf also takes as a bare number of bytes.
func readSize(s *section, key string) string {
	if _, bare := s.values[key].(int64); bare {
		return strconv.Itoa(s.integer(key)) + "B"
	}
	return s.text(key)
}
