package view

import (
	"context"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
)

// excerptPageBytes is about how many bytes of summaries a store sends in one answer.
const excerptPageBytes = 8 << 20

// spoolExcerpts is [Site.gatherExcerpts] for a report of any size. It asks for a page at a time, from the request's on,
// and moves the summaries to a spool. A member of an earlier release sends all in the first.
func spoolExcerpts(
	ctx context.Context, s Site, stores *peer.Stores, request PartRequest, cells *spool.Spool,
) (Part, error) {
	request = request.forStores(ctx, s, stores)
	answers := peer.AskStores(ctx, stores, newQuestion(ctx, s.Folder, CallExcerpts, request, Folder.Excerpts))
	for i := range answers {
		if err := report.SpoolExcerpts(answers[i].Value.Excerpts, cells); err != nil {
			return Part{}, err
		}
	}

	request.FindWholeFrom = false
	for i := range answers {
		part := &answers[i].Value
		for part.NextPage != nil {
			request.Page = *part.NextPage
			question := newQuestion(ctx, s.Folder, CallExcerpts, request, Folder.Excerpts)
			page, ok := peer.AskStore(ctx, stores, answers[i].Store, question)
			if !ok {
				break // The store now counts as unreachable.
			}
			if err := report.SpoolExcerpts(page.Value.Excerpts, cells); err != nil {
				return Part{}, err
			}
			part.Excerpts = slices.Concat(part.Excerpts, page.Value.Excerpts)
			part.NextPage = page.Value.NextPage
		}
	}
	return joinAnswers(s, stores, answers), nil
}
