package sdk

import (
	"slices"
	"testing"
)

func TestWhichQualitiesEachClassHolds(t *testing.T) {
	silent := []Quality{BadTimeout, BadNoCommunication}
	link := append(slices.Clone(silent), BadCommunicationError)
	agent := []Quality{BadResourceUnavailable, BadOutOfService, BadDataLost}
	refusals := []Quality{BadConfigurationError, BadDeviceFailure}

	for _, class := range []struct {
		name     string
		contains func(Quality) bool
		want     []Quality
	}{
		{"IsUncertain", Quality.IsUncertain, []Quality{Uncertain, UncertainEngineeringUnitsExceeded, UncertainSensorNotAccurate}},
		{"IsBad", Quality.IsBad, slices.Concat(link, refusals, []Quality{BadSensorFailure}, agent)},
		{"IsPollFailure", Quality.IsPollFailure, slices.Concat(link, refusals, agent)},
		{"IsSilent", Quality.IsSilent, silent},
		{"IsLinkFailure", Quality.IsLinkFailure, link},
		{"IsAgentFailure", Quality.IsAgentFailure, agent},
	} {
		var got []Quality
		for _, q := range append(AllQualities(), 0) {
			if class.contains(q) {
				got = append(got, q)
			}
		}
		if !slices.Equal(got, class.want) {
			t.Errorf("%s holds for %v, want %v", class.name, got, class.want)
		}
	}
}

func TestQualitiesAreOrderedFromBestToWorst(t *testing.T) {
	all := AllQualities()
	if all[0] != Good || all[len(all)-1] != BadDataLost {
		t.Fatalf("the qualities are %v", all)
	}
	for i, worse := range all[1:] {
		better := all[i]
		if !worse.WorseThan(better) || better.WorseThan(worse) || worse.WorseThan(worse) || better.Compare(worse) != -1 {
			t.Errorf("%v does not come before %v", better, worse)
		}
		if WorseQuality(better, worse) != worse || BetterQuality(better, worse) != better {
			t.Errorf("the wrong one of %v and %v is chosen", better, worse)
		}
	}
}
