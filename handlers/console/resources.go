package console

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	view "github.com/jobsafety/jobsafety/views/console"
)

func resourcesPage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	resources, err := r.Resources(ctx, listedFrom(c.Query))
	return view.ResourcesPage(c, resources), err
}

func resourcePage(ctx context.Context, r console.Reader, c view.Console) (view.Page, error) {
	resource, err := r.Resource(ctx, c.Query.Get("key"))
	if err != nil {
		return view.Page{}, err
	}
	claims, err := r.Claims(ctx, resource.Key, c.Query.Get("only") == "trouble", c.Query.Get("from"))
	return view.ResourcePage(c, resource, console.NewTimeline(claims.Items), claims.Next), err
}
