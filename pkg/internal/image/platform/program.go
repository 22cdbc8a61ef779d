package platform

import (
	"cmp"
	"path"
	"strings"
)

// Program is what kind of file a command line starts, as far as its name tells.
type Program int

// The kinds of program.
const (
	// NoProgram is an empty command line.
	NoProgram Program = iota
	Native
	// Module is a file that only a Wasm shim can start.
	Module
)

// ProgramOf judges a command line by its first word. A shim reads the file itself, and hands it to the
// kernel if it is an ELF binary or a script.
func ProgramOf(argv []string) Program {
	if len(argv) == 0 || argv[0] == "" {
		return NoProgram
	}
	file, _, _ := strings.Cut(argv[0], "#") // What follows names the function to call.
	// Spin is started by its manifest, or by the directory that holds it.
	if ext := path.Ext(file); ext == ".wasm" || ext == ".wat" || path.Base(file) == "spin.toml" || file == "/" {
		return Module
	}
	return Native
}

// Starts returns what a container with this command and these args starts from the image.
func (i Image) Starts(command, args Program) Program {
	return cmp.Or(command, i.Entrypoint, args, i.Cmd)
}
