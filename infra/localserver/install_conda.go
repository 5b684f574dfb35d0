package localserver

import (
	"context"
	"path/filepath"
)

func installWithConda(ctx context.Context, job installation) (location, error) {
	err := job.run(ctx, job.tool, "create", "--yes", "--quiet", "--prefix", job.dir,
		"--override-channels", "--channel", "conda-forge", job.product.condaPackage)
	return location{Bin: filepath.Join(job.dir, "bin")}, err
}
