package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// abbreviateList lists the first few of some names, and says how many more there are.
func abbreviateList(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// noticeList gathers what a reader has to know of a report as a whole.
type noticeList struct {
	scope   *scope
	plan    *plan
	notices []string
}

func noticesOf(sc *scope, p *plan) []string {
	n := noticeList{scope: sc, plan: p}
	n.add(p.overlapTexts(), "The groups overlap, since a parent or a virtual meter holds consumption that another group has too. These are counted more than once: %s.")
	n.add(n.taggedLater(), "Tags apply as they were at the time of consumption, and these devices lacked a tag then that they have now: %s. "+
		"Use --present-tags to take their present tags for all time.")
	n.add(n.hadOtherParent(), "Parents apply as they were at the time of consumption, and these devices had another one then: %s. "+
		"If that was a mistake, use --present-tags to take their present parents for all time.")
	n.add(n.addedLater(), "These devices have no record before some time in the period, and sums leave them out until then: %s.")
	n.add(n.partialMeters(), "Some sums are partial, since these devices have values for only a part of a row: %s.")
	n.add(n.notAlwaysExpected(), "Completeness leaves out some time between the readings of these devices, since they were out of the pipeline or were read irregularly: %s.")
	n.add(n.leftOutOf(groupSum), "These virtual meters are left out of their group, which would otherwise count some consumption twice: %s.")
	n.add(n.leftOutOf(totalSum), "These virtual meters are left out of the total, since it has meters that they are made of: %s.")
	n.add(n.unmatchedNames(), "These names in virtual meters match no device with that counter, so those meters have no figure: %s.")
	n.add(n.withMoreQuestions(), "These devices have more open questions than are listed: %s. Report on fewer devices or a shorter period to see the rest.")
	n.add(n.disputedMeters(), "Two stores have different values for the same slots, and nothing shows which are right, so these figures are estimated: %s. "+
		"Import the right values with --on-conflict keep_last.")
	n.addCoarse()

	if slices.ContainsFunc(p.sums, func(s *sum) bool { return s.hasUnpriced }) {
		n.notices = append(n.notices, "Some consumption has no price, and the costs of the whole period leave it out.")
	}
	if slices.ContainsFunc(p.sums, func(s *sum) bool { return s.hidesPeak }) {
		n.notices = append(n.notices, "Peak demand is the highest quarter hour that was measured. "+
			"Some rows also have time between values that are further apart, in which it may have been higher.")
	}
	return n.notices
}

// add adds a notice with the names in place of its %s, unless there are no names.
func (n *noticeList) add(names []string, format string) {
	if len(names) > 0 {
		n.notices = append(n.notices, fmt.Sprintf(format, abbreviateList(sortedUnique(names))))
	}
}

func (n *noticeList) unmatchedNames() (names []string) {
	for _, m := range n.scope.unmatched() {
		names = append(names, m.Device)
	}
	return names
}

func (n *noticeList) withMoreQuestions() (names []string) {
	for _, m := range n.scope.meters {
		if m.moreQuestions && len(n.plan.used[m]) > 0 {
			names = append(names, m.Device)
		}
	}
	return names
}

func (n *noticeList) disputedMeters() (names []string) {
	for _, m := range n.scope.meters {
		if len(m.disputed) == 0 || len(n.plan.used[m]) == 0 {
			continue
		}
		from := n.scope.timeOf(m.disputed[0].From).Format(time.RFC3339)
		to := n.scope.timeOf(m.disputed[len(m.disputed)-1].To).Format(time.RFC3339)
		names = append(names, fmt.Sprintf("%s of %s from %s to %s", m.Point, m.Device, from, to))
	}
	return names
}

func (n *noticeList) leftOutOf(kind sumKind) (names []string) {
	for left := range n.plan.leftOut {
		if left.kind == kind {
			names = append(names, left.virtual)
		}
	}
	return names
}

// partialMeters returns the counters whose values begin or end within a row of a sum.
func (n *noticeList) partialMeters() (names []string) {
	for _, s := range n.plan.sums {
		for _, t := range s.terms {
			if t.isPartial && s.meter == nil && t.meter.Counter {
				names = append(names, t.meter.Device)
			}
		}
	}
	return names
}

// taggedLater returns the devices that --present-tags would newly select, or would move out of the untagged group.
func (n *noticeList) taggedLater() (names []string) {
	sc := n.scope
	if sc.PresentTags || !sc.usesTags() {
		return nil
	}
	for _, m := range sc.meters {
		if !m.selected || m.present == nil || !sc.matchesTags(m.present.Tags) {
			continue
		}
		for i, e := range m.epochs {
			lackedGroup := sc.GroupBy != "" && e.Tags[sc.GroupBy] == "" && m.present.Tags[sc.GroupBy] != ""
			if overlaps(m.epochSpan(i), sc.frame.whole) && (lackedGroup || !sc.matchesTags(e.Tags)) {
				names = append(names, m.Device)
			}
		}
	}
	return names
}

// hadOtherParent returns the counters of a report with sums whose parent --present-tags would change.
func (n *noticeList) hadOtherParent() (names []string) {
	sc := n.scope
	if sc.PresentTags || !sc.addsUp() {
		return nil
	}
	for _, m := range sc.meters {
		if !m.Counter || len(n.plan.used[m]) == 0 {
			continue
		}
		for i, e := range m.epochs {
			period := overlap(m.epochSpan(i), sc.frame.whole)
			if isEmpty(period) {
				continue
			}
			parent := sc.wiring.namedParent(m.Key(), e.Facts, period.From)
			if sc.wiring.isReplaced(m.Key(), parent) {
				names = append(names, m.Device)
			}
		}
	}
	return names
}

// notAlwaysExpected returns the counters that had no expected slots for a while between their readings. The next
// reading includes the consumption of that time, so their rows are not partial.
func (n *noticeList) notAlwaysExpected() (names []string) {
	sc := n.scope
	for _, m := range sc.meters {
		if !m.Counter || len(n.plan.used[m]) == 0 {
			continue
		}
		between := overlap(span{From: m.first, To: m.last}, sc.frame.whole)
		if m.slots.Uncounted(time.Unix(0, between.From), time.Unix(0, between.To)) > 0 {
			names = append(names, m.Device)
		}
	}
	return names
}

// addedLater returns the counters that a sum lacks at first, because they were not there yet.
func (n *noticeList) addedLater() (names []string) {
	sc := n.scope
	for _, s := range n.plan.sums {
		if s.meter != nil || !s.series.Counter {
			continue
		}
		// A sum whose meters all begin late has no rows before that.
		first := allTime.To
		for _, t := range s.terms {
			first = min(first, max(t.meter.lifetime.From, sc.frame.whole.From))
		}
		for _, t := range s.terms {
			start := t.meter.lifetime.From
			beforeStart := overlap(span{From: first, To: start}, sc.frame.whole)
			if !t.hasWrongUnit() && t.times.overlaps(beforeStart) && start-quarter > first {
				names = append(names, t.meter.Device)
			}
		}
	}
	return names
}
