package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// someOf lists the first few of some names, and says how many more there are.
func someOf(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// noticesOf returns what a reader has to know of the report as a whole.
func (r *reporter) noticesOf(p *plan) (notices []string) {
	notify := func(format string, names []string) {
		if len(names) > 0 {
			notices = append(notices, strings.Replace(format, "NAMES", someOf(inOrderOnce(names)), 1))
		}
	}
	notify("The groups overlap, since a parent or a virtual meter holds consumption that another group has too. These are counted more than once: NAMES.", p.overlapTexts())
	notify("Tags apply as they were at the time of consumption, and these devices lacked a tag then that they have now: NAMES. "+
		"Use --present-tags to take their present tags for all time.", r.taggedLater())
	notify("Parents apply as they were at the time of consumption, and these devices had another one then: NAMES. "+
		"If that was a mistake, use --present-tags to take their present parents for all time.", r.hadOtherParent(p))
	notify("These devices have no record before some time in the period, and sums leave them out until then: NAMES.", r.addedLater(p))
	notify("Some sums are partial, since these devices have values for only a part of a row: NAMES.", p.partialMembers())
	notify("Completeness leaves out some time between the readings of these devices, since they were out of the pipeline or were read irregularly: NAMES.", r.notAlwaysExpected(p))
	notify("These virtual meters are left out of their group, which would otherwise count some consumption twice: NAMES.", p.leftOutOf(groupSum))
	notify("These virtual meters are left out of the total, since it has meters that they are made of: NAMES.", p.leftOutOf(totalSum))

	var patterns []string
	for _, m := range r.unmatched() {
		patterns = append(patterns, m.Device)
	}
	notify("These names in virtual meters match no device with that counter, so those meters have no figure: NAMES.", patterns)

	var withMoreQuestions []string
	for _, m := range r.meters {
		if m.moreQuestions && len(p.used[m]) > 0 {
			withMoreQuestions = append(withMoreQuestions, m.Device)
		}
	}
	notify("These devices have more open questions than are listed: NAMES. Report on fewer devices or a shorter period to see the rest.", withMoreQuestions)

	if slices.ContainsFunc(p.sums, func(s *sum) bool { return s.hasUnpriced }) {
		notices = append(notices, "Some consumption has no price, and the costs of the whole period leave it out.")
	}
	if slices.ContainsFunc(p.sums, func(s *sum) bool { return s.hidesPeak }) {
		notices = append(notices, "Peak demand is the highest quarter hour that was measured. Some rows also have time between values that are further apart, in which it may have been higher.")
	}
	return notices
}

func (p *plan) leftOutOf(kind sumKind) (names []string) {
	for left := range p.leftOut {
		if left.kind == kind {
			names = append(names, left.virtual)
		}
	}
	return names
}

// partialMembers returns the counters whose values begin or end within a row of a sum.
func (p *plan) partialMembers() (names []string) {
	for _, s := range p.sums {
		for _, t := range s.terms {
			if t.isPartial && s.meter == nil && t.meter.Counter {
				names = append(names, t.meter.Device)
			}
		}
	}
	return names
}

// taggedLater returns the devices that --present-tags would select, or take out of the group without a tag.
func (r *reporter) taggedLater() (names []string) {
	if r.PresentTags || !r.usesTags() {
		return nil
	}
	for _, m := range r.meters {
		if !m.selected || m.present == nil || !r.matchesTags(m.present.Tags) {
			continue
		}
		for i, e := range m.epochs {
			lackedGroup := r.GroupBy != "" && e.Tags[r.GroupBy] == "" && m.present.Tags[r.GroupBy] != ""
			if overlaps(m.epochSpan(i), r.frame.whole) && (lackedGroup || !r.matchesTags(e.Tags)) {
				names = append(names, m.Device)
			}
		}
	}
	return names
}

// hadOtherParent returns the counters of a report with sums whose parent --present-tags would change.
func (r *reporter) hadOtherParent(p *plan) (names []string) {
	if r.PresentTags || !r.addsUp() {
		return nil
	}
	for _, m := range r.meters {
		if !m.Counter || len(p.used[m]) == 0 {
			continue
		}
		for i, e := range m.epochs {
			period := overlap(m.epochSpan(i), r.frame.whole)
			if !isEmpty(period) && r.wiring.isReplaced(m.Key(), r.wiring.namedParent(m.Key(), e.Facts, period.From)) {
				names = append(names, m.Device)
			}
		}
	}
	return names
}

// notAlwaysExpected returns the counters of which nothing was expected for a while. Their
// consumption goes on through that time, so their rows are not partial.
func (r *reporter) notAlwaysExpected(p *plan) (names []string) {
	for _, m := range r.meters {
		between := overlap(span{From: m.first, To: m.last}, r.frame.whole)
		if m.Counter && len(p.used[m]) > 0 && m.slots.Uncounted(time.Unix(0, between.From), time.Unix(0, between.To)) > 0 {
			names = append(names, m.Device)
		}
	}
	return names
}

// addedLater returns the counters that a sum lacks at first, because they were not there yet.
func (r *reporter) addedLater(p *plan) (names []string) {
	for _, s := range p.sums {
		if s.meter != nil || !s.series.Counter {
			continue
		}
		// A sum whose members all begin late has no rows before that.
		first := allTime.To
		for _, t := range s.terms {
			first = min(first, max(t.meter.life.From, r.frame.whole.From))
		}
		for _, t := range s.terms {
			if !t.isForeign() && t.times.reach(overlap(span{From: first, To: t.meter.life.From}, r.frame.whole)) && t.meter.life.From-quarter > first {
				names = append(names, t.meter.Device)
			}
		}
	}
	return names
}
