package handlers

import (
	"context"

	"github.com/jobsafety/jobsafety/domain/console"
	"github.com/jobsafety/jobsafety/views"
)

func resourcesPage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	resources, err := r.Resources(ctx, c.Query.Get("from"))
	return views.ResourcesPage(c, resources), err
}

func resourcePage(ctx context.Context, r console.Reader, c views.Console) (views.ConsolePage, error) {
	resource, err := r.Resource(ctx, c.Query.Get("key"))
	if err != nil {
		return views.ConsolePage{}, err
	}
	claims, err := r.Claims(ctx, resource.Key, c.Query.Get("only") == "trouble", c.Query.Get("from"))
	return views.ResourcePage(c, resource, console.NewTimeline(claims.Items), claims.Next), err
}
