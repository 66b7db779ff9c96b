// Apilist prints the exported API of the module in the current directory, one
// promise a line and sorted, so that a diff shows what a change adds or breaks.
// scripts/api runs it.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

func main() {
	lines, err := list()
	if err != nil {
		log.Fatal(err)
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

var notPublic = regexp.MustCompile(`/(internal|cmd|examples)(/|$)`)

func list() ([]string, error) {
	command := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}}\t{{.Export}}\t{{.DepOnly}}", "./...")
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		return nil, err
	}
	exportFiles := map[string]string{}
	var public []string
	for _, line := range strings.Split(strings.TrimSpace(string(out)), "\n") {
		fields := strings.Split(line, "\t")
		exportFiles[fields[0]] = fields[1]
		if fields[2] == "false" && !notPublic.MatchString(fields[0]) {
			public = append(public, fields[0])
		}
	}

	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
	var lines []string
	for _, path := range public {
		pkg, err := packages.Import(path)
		if err != nil {
			return nil, err
		}
		for _, name := range pkg.Scope().Names() {
			for _, promise := range promisesOf(pkg.Scope().Lookup(name)) {
				lines = append(lines, pkg.Name()+": "+promise)
			}
		}
	}
	return lines, nil
}

func promisesOf(object types.Object) []string {
	if !object.Exported() {
		return nil
	}
	p := printer{object.Pkg()}
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), p.text(o.Type()), o.Val().ExactString())}
	case *types.Func:
		return []string{"func " + o.Name() + p.signature(o)}
	case *types.TypeName:
		return p.promisesOfType(o)
	}
	return []string{"var " + object.Name() + " " + p.text(object.Type())}
}

// A printer names the types of its own package without a prefix.
type printer struct{ pkg *types.Package }

func (p printer) text(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return ""
		}
		return other.Name()
	})
}

// signature leaves out the names of parameters, which promise nothing.
func (p printer) signature(f *types.Func) string {
	sig := f.Signature()
	typesOf := func(vars *types.Tuple) (texts []string) {
		for i := range vars.Len() {
			texts = append(texts, p.text(vars.At(i).Type()))
		}
		return texts
	}
	params := typesOf(sig.Params())
	if last := len(params) - 1; sig.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := ""
	for i := range sig.TypeParams().Len() {
		param := sig.TypeParams().At(i)
		text += "[" + param.String() + " " + p.text(param.Constraint()) + "]"
	}
	text += "(" + strings.Join(params, ", ") + ")"
	if sig.Results().Len() > 0 {
		text += " (" + strings.Join(typesOf(sig.Results()), ", ") + ")"
	}
	return text
}

func (p printer) promisesOfType(name *types.TypeName) []string {
	start := "type " + p.text(name.Type()) + " "
	// An interface is one line, because a method more breaks its implementations.
	promises := []string{start + p.text(name.Type().Underlying())}
	if fields, isStruct := name.Type().Underlying().(*types.Struct); isStruct {
		promises = []string{start + "struct"}
		if types.Comparable(fields) {
			promises = append(promises, start+"struct, comparable")
		}
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				promises = append(promises, start+"struct, "+field.Name()+" "+p.text(field.Type()))
			}
		}
	}
	methods := types.NewMethodSet(types.NewPointer(name.Type()))
	for i := range methods.Len() {
		if method, _ := methods.At(i).Obj().(*types.Func); method.Exported() {
			promises = append(promises, "method ("+p.text(method.Signature().Recv().Type())+") "+method.Name()+p.signature(method))
		}
	}
	return promises
}
