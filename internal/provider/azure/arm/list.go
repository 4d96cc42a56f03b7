package arm

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/nodemolt/nodemolt/internal/provider"
)

const maxPages = 1000

type page[T any] struct {
	Value    *[]T
	NextLink string
}

// List returns every page of a list, or fails.
func List[T any](c *Call, r Request) (all []T, _ error) {
	seen := map[string]bool{}
	pager := runtime.NewPager(runtime.PagingHandler[page[T]]{
		More: func(last page[T]) bool { return last.NextLink != "" },
		Fetcher: func(_ context.Context, last *page[T]) (next page[T], _ error) {
			local := true
			if last != nil {
				r.Link, local = localPart(c.manager.endpoint, last.NextLink)
			}
			switch {
			case !local:
				return next, Refusal(provider.Failed, "", "the next page of %s is not on %s, so it was not fetched", r.Path, c.manager.endpoint)
			case seen[r.Link] || len(seen) == maxPages:
				return next, Refusal(provider.Failed, "", "the pages of %s repeat, or are more than %d", r.Path, maxPages)
			}
			seen[r.Link] = true
			err := c.Get(r, &next)
			return next, err
		},
	})
	for pager.More() {
		next, err := pager.NextPage(c.ctx)
		if err != nil {
			return nil, err
		}
		if next.Value == nil {
			return nil, Refusal(provider.Unavailable, "", "cannot read Azure's reply: it has no list")
		}
		all = append(all, *next.Value...)
	}
	return all, nil
}
