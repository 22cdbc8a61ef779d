package cloud

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/test/cloud/mock"
)

func files(t *testing.T, dir string) []string {
	t.Helper()
	var paths []string
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

func TestImageCommand(t *testing.T) {
	if !mock.Isolate(t) {
		return
	}
	c := mock.Start(t)
	c.Proxy()
	t.Setenv("TMPDIR", c.Home)

	run(t, []string{"image", mock.GCR + "/public/app:1", mock.ACR + "/public/app:1"}, 0, "linux/arm64")
	if asked := c.Requests(func(r mock.Request) bool { return !r.ToRegistry() }); len(asked) > 0 {
		t.Errorf("for public images, identity services got %+v", asked)
	}
	for _, cloud := range clouds {
		run(t, []string{"image", cloud.host + private}, 1, cloud.service, cloud.grant, cloud.login)
	}
	run(t, []string{"image", "-o", "json", mock.ECR + private}, 1, `"failure": "Unauthorized"`, "Amazon ECR")

	c.PersonalLogins()
	before := files(t, c.Home)
	for _, cloud := range clouds {
		run(t, []string{"image", cloud.host + private}, 0, "linux/arm64")
	}
	if after := files(t, c.Home); !slices.Equal(before, after) {
		t.Errorf("the files were %v, and are %v", before, after)
	}

	off := filepath.Join(c.Home, "config.yaml")
	must(t, os.WriteFile(off, []byte(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{pluginConfig: [{name: ImagePlatform, args: {disableCloudIdentity: true}}]}]`), 0o600))
	run(t, []string{"image", "--config", off, mock.ECR + private}, 1, "refused access")
}
