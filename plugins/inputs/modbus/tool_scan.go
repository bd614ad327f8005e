package modbus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type scanFlags struct {
	Address []string      `help:"where to ask: host, host:port or a serial port's path" required:"true"`
	Units   string        `help:"the unit ids to try, such as 1-10,255" default:"1-247"`
	Timeout time.Duration `help:"the wait for each answer" default:"500ms"`
	Rate    int           `help:"the most requests a second" default:"20" min:"1" max:"100"`
	connectionSettings
}

// scanned is a unit that has answered.
type scanned struct {
	Address string `json:"address"`
	UnitID  int    `json:"unit_id"`
	link.Identity
	// Problem is why its answer could not be used.
	Problem string `json:"problem,omitempty"`
}

// scanFailure is an address at which no unit has answered, or that was lost on the way.
type scanFailure struct {
	Address string `json:"address"`
	Reason  string `json:"reason"`
}

func (f *fleet) scan(ctx context.Context, flags *scanFlags, env sdk.ToolEnv) error {
	units, visits, err := f.planScan(flags, env)
	if err != nil {
		return err
	}
	result := struct {
		Units    []scanned     `json:"units"`
		Failures []scanFailure `json:"failures"`
	}{[]scanned{}, []scanFailure{}}
	var failures []error
	for _, v := range visits {
		err := v.scan(ctx, units, func(s scanned) {
			result.Units = append(result.Units, s)
			if !env.JSON {
				fmt.Fprintln(env.Stdout, s) // at once, since a scan can take minutes
			}
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			result.Failures = append(result.Failures, scanFailure{v.address, err.Error()})
			failures = append(failures, err)
		}
	}
	if env.JSON {
		failures = append(failures, json.NewEncoder(env.Stdout).Encode(result))
	}
	return errors.Join(failures...)
}

// planScan checks the whole call before anything is sent.
func (f *fleet) planScan(flags *scanFlags, env sdk.ToolEnv) (units []int, visits []*visit, err error) {
	units, err = parseUnits(flags.Units)
	if err != nil {
		return nil, nil, err
	}
	if len(flags.Address) == 0 {
		return nil, nil, sdk.Invalid("address", "say where to scan; there is no default")
	}
	p := newPace(flags.Rate)
	for address := range strings.SplitSeq(strings.Join(flags.Address, ","), ",") {
		v, err := f.visit(env, address, flags.connectionSettings, flags.Timeout, p)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(visits, func(known *visit) bool { return placeOf(known.address) == placeOf(v.address) }) {
			visits = append(visits, v)
		}
	}
	return units, visits, nil
}

func parseUnits(list string) ([]int, error) {
	var units []int
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 8)
		last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 8)
		if errFirst != nil || errLast != nil || last < first {
			return nil, sdk.Invalid("units", "%q is not a unit id from 0 to 255, or a range such as 1-10", item)
		}
		for unit := first; unit <= last; unit++ {
			units = append(units, int(unit))
		}
	}
	slices.Sort(units)
	return slices.Compact(units), nil
}

// scan asks each unit for one register. A refusal shows the unit as well as a value does.
func (v *visit) scan(ctx context.Context, units []int, report func(scanned)) error {
	defer v.leave()
	if err := v.open(ctx); err != nil {
		return err
	}
	var absence error
	found := false
	for _, unit := range units {
		v.options.Unit = byte(unit)
		s := scanned{Address: v.address, UnitID: unit}
		switch _, err := v.read(ctx, register.Span{Table: register.Holding, Count: 1}); {
		case err == nil || refusedByUnit(err):
			s.Identity = v.identify(ctx)
		case link.Unreachable(err) || errors.Is(err, link.ErrOtherMaster) || ctx.Err() != nil:
			return err
		case link.Answered(err) && sdk.QualityOf(err) == sdk.BadCommunicationError:
			s.Problem = err.Error()
		default:
			absence = err
			continue
		}
		found = true
		report(s)
	}
	if !found {
		return fmt.Errorf("no unit answers at %s: %w", v.address, absence)
	}
	return nil
}

// identify returns as many names as the unit gives. Most devices give none.
func (v *visit) identify(ctx context.Context) link.Identity {
	return link.Identify(func(function byte, data []byte) ([]byte, error) {
		return v.ask(ctx, func(ctx context.Context) ([]byte, error) { return v.link.Exchange(ctx, v.options, function, data) })
	})
}

func (s scanned) String() string {
	about := strings.Join(strings.Fields(s.Vendor+" "+s.Product+" "+s.Revision), " ")
	if s.Problem != "" {
		about = s.Problem
	} else if about == "" {
		about = "answers, and gives no identification"
	}
	return fmt.Sprintf("%s  unit %-3d  %s", s.Address, s.UnitID, about)
}
