package config

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// The core's own keys are described as a plugin's are, so that validation,
// samples and the reference cannot drift apart.

type agentTable struct {
	Site        string         `default:"default" help:"names this installation; part of every record's key"`
	DataDir     string         `type:"path" default:"data" help:"the folder of the store"`
	Listen      string         `example:"\"127.0.0.1:8470\"" help:"host:port of the console, the API, /metrics and /healthz; any but a loopback address needs a token, and speaks HTTPS"`
	Timezone    string         `example:"\"Asia/Shanghai\"" help:"for reports and for times typed without a zone, never for slots; by default the machine's"`
	Concurrency concurrency    `default:"auto" help:"how many links may be busy at once: \"auto\", or a number from 1"`
	Retention   *time.Duration `example:"\"400d\"" help:"how long the store keeps what every output already has; by default until max_disk is reached or the disk runs low"`
	MaxDisk     int64          `type:"size" default:"10GB" help:"the most that the store may take on disk"`
	StreamShare float64        `default:"0.5" min:"0.01" max:"0.99" help:"the part of max_disk that is for streams, if the pipeline has any"`
	PluginDirs  []string       `type:"path" example:"[\"plugins\"]" help:"folders to search for plugins, before the agent's own"`

	Token        string    `secret:"true" example:"\"${ROLLCALL_TOKEN}\"" help:"what browsers and programs must present to the console and the API; at least 16 characters"`
	TLS          *tlsTable `help:"your own certificate for the console and the API, in place of a generated one; with it, a loopback address speaks HTTPS too"`
	PlainHTTP    bool      `toml:"plain_http" default:"false" help:"serves another address than loopback without TLS, as behind a proxy; the token then travels unencrypted"`
	AllowedHosts []string  `example:"[\"rollcall.plant.example\"]" help:"more names or addresses under which the console is reached, such as a proxy's"`

	PluginSHA256 map[string]string `toml:"plugin_sha256" example:"{}" help:"pins plugins: the SHA-256 that a program must have to be started, by its name, such as rollcall-input-modbus"`
}

type tlsTable struct {
	Cert string `type:"path" required:"true" example:"\"agent.crt\"" help:"a PEM file with the agent's certificate, and any intermediate ones"`
	Key  string `type:"path" required:"true" example:"\"agent.key\"" help:"a PEM file with that certificate's key"`
}

type backfillTable struct {
	Window      time.Duration `default:"24h" help:"how far back gaps are filled from devices' logs unasked; 0s for never"`
	Rate        int           `default:"50" min:"1" help:"log records a second, over all devices"`
	MaxAttempts int           `default:"5" min:"1" help:"how often a gap is tried"`
	OnConflict  string        `default:"best_quality" choices:"best_quality,keep_first,keep_last" help:"which value stands when a slot already has one"`
}

type inputTable struct {
	Name        string            `example:"\"env\"" help:"names the input and its measurement; by default its type"`
	Interval    time.Duration     `default:"10s" help:"the time between slots, from 100ms to 24h"`
	Offset      time.Duration     `default:"0s" help:"shifts the slots; less than the interval"`
	Timeout     *time.Duration    `example:"\"2s\"" help:"for one device's whole poll; by default the interval, but at most 3s"`
	DemoteAfter int               `default:"3" min:"1" help:"failed polls in a row after which a device is demoted"`
	Refresh     time.Duration     `example:"\"2s\"" help:"how often the devices themselves measure, if known; unchanged values within it are flagged repeated"`
	Tags        map[string]string `example:"{ line = \"1\" }" help:"tags for all the input's devices"`
	DevicesFile string            `type:"path" example:"\"devices.csv\"" help:"a list of devices, with the columns name and any plugin setting; other columns become tags"`
	Encoding    string            `example:"\"gbk\"" help:"the encoding of the input's lists, unless they are UTF-8 or have a byte-order mark"`
	listLayout
	listCommandTable
	meterTable
	pinTable
	Devices []deviceTable `help:"the devices, each with any plugin setting of its own; devices_file and devices_command add to them"`
}

type streamTable struct {
	Name string            `example:"\"hoist-1\"" help:"names the input; by default its type"`
	Tags map[string]string `example:"{ shaft = \"north\" }" help:"tags for the input's runs"`
}

type deviceTable struct {
	Name string            `required:"true" example:"\"device-1\"" help:"names the device within its input"`
	Tags map[string]string `example:"{ room = \"A\" }" help:"add to the input's tags or replace them; an empty value means no tag"`
	meterTable
	pinTable
}

type processorTable struct {
	Inputs  []string `example:"[\"env\"]" help:"names or globs of the inputs to check; by default all"`
	Devices []string `example:"[\"th-*\"]" help:"names or globs of the devices to check; by default all"`
	Points  []string `example:"[\"temperature\"]" help:"names or globs of the points to check; by default all"`
}

type outputTable struct {
	Name       string   `example:"\"archive\"" help:"names the output's place in the store, so keep it when other settings change; by default its type"`
	Inputs     []string `example:"[\"env\"]" help:"names or globs of the inputs to send; by default all"`
	Kinds      []string `help:"the kinds of record to send; by default all that the output takes unasked"`
	EventTypes []string `example:"[\"alert\", \"hole\"]" help:"names or globs of the types of event to send; by default all that the output takes unasked"`
	Alerts     []string `example:"[\"*_down\"]" help:"names or globs of the alerts to send; by default all"`
	TakesOver  string   `example:"\"old-name\"" help:"an output that has left the pipeline, whose backlog this one inherits"`
	BatchSize  int      `example:"1000" min:"1" help:"the most records in one write; by default 5000, and up to 80000 while an output that answers slowly is behind"`
}

var (
	agentKeys     = settings.Describe[agentTable]()
	backfillKeys  = settings.Describe[backfillTable]()
	inputKeys     = settings.Describe[inputTable]()
	deviceKeys    = settings.Describe[deviceTable]()
	processorKeys = settings.Describe[processorTable]()
	outputKeys    = settings.Describe[outputTable]()

	devicesKey = lookup(inputKeys, "devices")

	// A stream has no slots and no devices.
	streamKeys   = settings.Describe[streamTable]()
	analyzerKeys = []*wire.Setting{lookup(processorKeys, "inputs")}
)

// sharedKey is a key of the core whose value is also given to a plugin that declares it.
const sharedKey = "encoding"

// isLeftToPlugins reports whether a plugin that declares this key of the core keeps it for itself. These keys are
// younger than some plugins.
func isLeftToPlugins(key string) bool {
	return lookup(meterKeys, key) != nil || lookup(listCommandKeys, key) != nil || lookup(pinKeys, key) != nil
}

// withoutPluginsKeys returns the core's keys without those that the plugin keeps for itself.
func withoutPluginsKeys(core []*wire.Setting, plugin *wire.Description) []*wire.Setting {
	return slices.DeleteFunc(slices.Clone(core), func(s *wire.Setting) bool {
		return isLeftToPlugins(s.Name) && lookup(plugin.GetSettings(), s.Name) != nil
	})
}

// kinds lists the kinds of plugin in the order in which data passes them.
var kinds = []string{wire.KindInput, wire.KindProcessor, wire.KindOutput}

// coreKeys returns the keys that the core takes from a plugin's table.
func coreKeys(kind string, stream bool) []*wire.Setting {
	switch {
	case kind == wire.KindInput && stream:
		return streamKeys
	case kind == wire.KindInput:
		return inputKeys
	case kind == wire.KindProcessor && stream:
		return analyzerKeys
	case kind == wire.KindProcessor:
		return processorKeys
	}
	return outputKeys
}
