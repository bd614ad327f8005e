package cli

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// toolFlagTypes has the word that the help shows after a flag of each type.
var toolFlagTypes = map[wire.Setting_Type]string{
	wire.Setting_BOOLEAN:  "bool",
	wire.Setting_INTEGER:  "int",
	wire.Setting_FLOAT:    "number",
	wire.Setting_DURATION: "duration",
	wire.Setting_STRING:   "text",
	wire.Setting_TEXT:     "text",
	wire.Setting_PATH:     "path",
}

// toolFlag is the [pflag.Value] of a tool's setting. It only gathers what is
// typed, so that the mistakes of all flags can be reported at once.
type toolFlag struct {
	name    string
	setting *wire.Setting
	typed   []string
}

func addToolFlag(cmd *cobra.Command, setting *wire.Setting) *toolFlag {
	value := &toolFlag{name: strings.ReplaceAll(setting.Name, "_", "-"), setting: setting}
	flag := cmd.Flags().VarPF(value, value.name, "", config.Explain(setting))
	if setting.Type == wire.Setting_BOOLEAN {
		flag.NoOptDefVal = "true"
	}
	return value
}

func (f *toolFlag) String() string { return f.setting.Default }

func (f *toolFlag) Type() string { return toolFlagTypes[f.setting.Type] }

func (f *toolFlag) Set(typed string) error {
	f.typed = append(f.typed, typed)
	return nil
}

// parse returns a value for each time that the flag was given.
func (f *toolFlag) parse() ([]any, error) {
	if len(f.typed) == 0 && f.setting.Required {
		return nil, api.WrongCallf("--%s is missing (%s)", f.name, f.setting.Help)
	}
	var values []any
	var mistakes []error
	for _, typed := range f.typed {
		value, err := config.ParseFlag(f.setting, typed)
		if err != nil {
			mistakes = append(mistakes, api.WrongCallf("--%s: %v", f.name, err))
		}
		values = append(values, value)
	}
	return values, errors.Join(mistakes...)
}

// encodeToolFlags returns the flags that were given as a JSON object of settings.
func encodeToolFlags(flags []*toolFlag) (json.RawMessage, error) {
	settings := map[string]any{}
	var mistakes []error
	for _, flag := range flags {
		values, err := flag.parse()
		if err != nil {
			mistakes = append(mistakes, err)
			continue
		}
		if len(values) == 0 {
			continue
		}
		if flag.setting.List {
			settings[flag.setting.Name] = values
		} else {
			settings[flag.setting.Name] = values[len(values)-1]
		}
	}
	if len(mistakes) > 0 {
		return nil, errors.Join(mistakes...)
	}
	return json.Marshal(settings)
}
