// Mutate plants one fault at a time in quorum and membership, and reports those
// that "go test -short" lets through. Run it from the module's root:
//
//	go run ./internal/mutate          # every operator, and the known bugs
//	go run ./internal/mutate -known   # the known bugs only
//
// It changes no file, and fails if a known bug or over 10% of the rest survive.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	knownOnly := flag.Bool("known", false, "plant the known bugs only")
	flag.Parse()
	if err := run(*knownOnly); err != nil {
		log.Fatal(err)
	}
}

func run(knownOnly bool) error {
	if out, err := goTest("./quorum", "./membership"); err != nil {
		return fmt.Errorf("the tests fail with no fault planted:\n%s", out)
	}
	known, err := knownBugs()
	if err != nil {
		return err
	}
	if caught, survived, err := tryAll(known); err != nil || caught != len(known) {
		return errors.Join(err, fmt.Errorf("%d known bugs caught, %d survived, of %d", caught, survived, len(known)))
	}
	fmt.Printf("known bugs: all %d caught\n", len(known))
	if knownOnly {
		return nil
	}

	mutants, err := operatorMutants("quorum", "membership")
	if err != nil {
		return err
	}
	caught, survived, err := tryAll(mutants)
	if err != nil {
		return err
	}
	fmt.Printf("mutants: %d of %d caught (%.1f%%); %d more did not compile\n",
		caught, caught+survived, 100*float64(caught)/float64(caught+survived), len(mutants)-caught-survived)
	if caught < 9*survived {
		return errors.New("under 90% were caught")
	}
	return nil
}

func tryAll(mutants []mutant) (caught, survived int, err error) {
	dir, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	source, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	for _, m := range mutants {
		replace, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: source}})
		if err = errors.Join(err, os.WriteFile(source, []byte(m.source), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
			return 0, 0, err
		}
		switch out, err := goTest("-overlay", overlay, "./quorum", "./membership"); {
		case err == nil:
			survived++
			fmt.Println("survived:", m.name)
		case !strings.Contains(out, "[build failed]"):
			caught++
		}
	}
	return caught, survived, nil
}

func goTest(args ...string) (string, error) {
	args = append([]string{"test", "-short", "-failfast", "-vet=off", "-timeout=20s"}, args...)
	out, err := exec.Command("go", append(args, "-rapid.shrinktime=0s")...).CombinedOutput()
	return string(out), err
}
