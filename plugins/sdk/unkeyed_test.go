package sdk_test

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// A plugin may fill these structs without naming their fields, so a new field would
// keep it from compiling. These conversions fail to compile in the same case.
var (
	_ = sdk.Device(struct {
		Link           string
		Points         []sdk.Point
		Plan, Warnings []string
		Busy, Lead     time.Duration
		Logged         []int
		LogTolerance   time.Duration
		MatchesAnswers bool
	}{})
	_ = table.Options(struct {
		Encoding string
		Known    []string
		Comments bool
	}{})
)
