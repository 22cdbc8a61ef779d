package manifest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
)

// The limits are for all files together. "kubectl get nodes -o yaml" prints about 100 MiB for 5,000 nodes.
const (
	maxBytes   = 256 << 20
	maxValues  = 10_000_000
	maxObjects = 250_000
)

type file struct {
	name string
	text []byte
}

// load reads all the files before any is parsed, so that too much input is refused at once.
func (r *Reader) load(paths []string) ([]file, error) {
	var files []file
	for _, path := range paths {
		names, err := filesIn(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			f, err := r.loadFile(name)
			if err != nil {
				return nil, err
			}
			if r.bytes += len(f.text); r.bytes > maxBytes {
				return nil, fmt.Errorf("%s: the files together are larger than the limit of %d MiB", f.name, maxBytes>>20)
			}
			if r.values += textfile.Values(f.text); r.values > maxValues {
				return nil, fmt.Errorf("%s: the files together have more than the limit of %d values", f.name, maxValues)
			}
			files = append(files, f)
		}
	}
	return files, nil
}

func (r *Reader) loadFile(name string) (file, error) {
	if name != "-" {
		text, err := textfile.ReadFile(name, maxBytes)
		return file{name, text}, err
	}
	text, err := textfile.Read(r.Stdin, maxBytes)
	if err != nil {
		err = fmt.Errorf("standard input: %w", err)
	}
	return file{"standard input", text}, err
}

func filesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); path == "-" || (err == nil && !info.IsDir()) {
		return []string{path}, nil
	} else if err != nil {
		return nil, err
	}
	var files []string
	// The separator makes the walk follow a link to the folder.
	root := path + string(filepath.Separator)
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.ToLower(entry.Name())
		hidden := strings.HasPrefix(name, ".") && file != root
		switch extension := filepath.Ext(name); {
		case entry.IsDir() && hidden:
			return filepath.SkipDir
		case !entry.IsDir() && !hidden && slices.Contains([]string{".yaml", ".yml", ".json"}, extension) && name != "kustomization"+extension:
			// To read a pipe or a device may never end, and nobody has asked for this one by name.
			if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s: not a regular file; take it out of the folder, or name it with a flag of its own", file)
			}
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return files, err
}
