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

// scannedUnit is a unit that has answered.
type scannedUnit struct {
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

// scanResult is what scan prints as JSON.
type scanResult struct {
	Units    []scannedUnit `json:"units"`
	Failures []scanFailure `json:"failures"`
}

// scan is the command that finds the units at some addresses.
func (p *plugin) scan(ctx context.Context, flags *scanFlags, env sdk.ToolEnv) error {
	units, sessions, err := p.planScan(flags, env)
	if err != nil {
		return err
	}

	result := scanResult{Units: []scannedUnit{}, Failures: []scanFailure{}}
	var failures []error
	for _, session := range sessions {
		err := session.scan(ctx, units, func(unit scannedUnit) {
			result.Units = append(result.Units, unit)
			if !env.JSON {
				fmt.Fprintln(env.Stdout, unit) // at once, since a scan can take minutes
			}
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			result.Failures = append(result.Failures, scanFailure{Address: session.address, Reason: err.Error()})
			failures = append(failures, err)
		}
	}
	if env.JSON {
		err := json.NewEncoder(env.Stdout).Encode(result)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// planScan checks the whole call before anything is sent.
func (p *plugin) planScan(flags *scanFlags, env sdk.ToolEnv) (units []int, sessions []*toolSession, err error) {
	units, err = parseUnits(flags.Units)
	if err != nil {
		return nil, nil, err
	}
	if len(flags.Address) == 0 {
		return nil, nil, sdk.Invalid("address", "say where to scan; there is no default")
	}

	limiter := newRateLimiter(flags.Rate)
	planned := map[string]bool{}
	for address := range strings.SplitSeq(strings.Join(flags.Address, ","), ",") {
		session, err := p.newToolSession(env, address, flags.connectionSettings, flags.Timeout, limiter)
		if err != nil {
			return nil, nil, err
		}
		if target := targetOf(session.address); !planned[target] {
			planned[target] = true
			sessions = append(sessions, session)
		}
	}
	return units, sessions, nil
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

// scan asks each unit for one register. An exception proves that a unit exists, just as a value does.
func (s *toolSession) scan(ctx context.Context, units []int, report func(scannedUnit)) error {
	defer s.close()
	if err := s.open(ctx); err != nil {
		return err
	}
	var lastErr error
	found := false
	for _, unit := range units {
		s.options.Unit = byte(unit)
		result := scannedUnit{Address: s.address, UnitID: unit}
		_, err := s.read(ctx, register.Span{Table: register.Holding, Count: 1})
		switch {
		case err == nil || link.RefusedByUnit(err):
			result.Identity = s.identify(ctx)
		case link.Unreachable(err) || errors.Is(err, link.ErrOtherMaster) || ctx.Err() != nil:
			return err
		case link.Answered(err) && sdk.QualityOf(err) == sdk.BadCommunicationError:
			result.Problem = err.Error()
		default:
			lastErr = err
			continue
		}
		found = true
		report(result)
	}
	if !found {
		return fmt.Errorf("no unit answers at %s: %w", s.address, lastErr)
	}
	return nil
}

// identify returns as many names as the unit gives. Most devices give none.
func (s *toolSession) identify(ctx context.Context) link.Identity {
	return link.Identify(func(function byte, data []byte) ([]byte, error) {
		return s.ask(ctx, func(ctx context.Context) ([]byte, error) {
			return s.link.Exchange(ctx, s.options, function, data)
		})
	})
}

func (u scannedUnit) String() string {
	description := strings.Join(strings.Fields(u.Vendor+" "+u.Product+" "+u.Revision), " ")
	switch {
	case u.Problem != "":
		description = u.Problem
	case description == "":
		description = "answers, and gives no identification"
	}
	return fmt.Sprintf("%s  unit %-3d  %s", u.Address, u.UnitID, description)
}
