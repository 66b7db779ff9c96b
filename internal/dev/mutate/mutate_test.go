package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inModule runs the rest of the test in a new module, whose one test wants F to return 1.
func inModule(t *testing.T) {
	before, err := os.Getwd()
	require.NoError(t, err)
	require.NoError(t, os.Chdir(t.TempDir()))
	t.Cleanup(func() { require.NoError(t, os.Chdir(before)) })
	for name, text := range map[string]string{
		"go.mod":    "module m\n",
		"f.go":      "package m\nfunc F() int { return 3 - 2 }\n",
		"f_test.go": "package m\nimport \"testing\"\nfunc TestF(t *testing.T) { if F() != 1 { t.Fail() } }\n",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func TestATimeOutCountsOnlyTheSecondTime(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the go command many times")
	}
	inModule(t)
	before := leastTimeLimit
	leastTimeLimit = 0
	defer func() { leastTimeLimit = before }()

	with := func(body string) mutant {
		source := "package m\nimport (\"os\"; \"time\")\nvar _, _ = os.Stat, time.Sleep\nfunc F() int { " + body + " }\n"
		return mutant{name: body, file: "f.go", source: source}
	}
	s, err := tryAll([]mutant{
		with("return 2"),
		with("return true"),
		with("time.Sleep(time.Hour); return 1"),
		with(`if os.Mkdir("ran", 0700) == nil { time.Sleep(time.Hour) }; return 1`),
	}, []string{"."})
	require.NoError(t, err)
	assert.Equal(t, score{caught: 2, hung: 1, survived: 1, notCompiled: 1}, s)

	_, err = tryAll(nil, []string{"missing"})
	require.Error(t, err)
}

func TestSamplesAreSeeded(t *testing.T) {
	mutants, err := operatorMutants("../../../quorum")
	require.NoError(t, err)
	first := sample(mutants, 5, 1)
	assert.Len(t, first, 5)
	assert.Equal(t, first, sample(mutants, 5, 1))
	assert.NotEqual(t, first, sample(mutants, 5, 2))
	assert.Equal(t, mutants, sample(mutants, 0, 1))
	assert.Equal(t, mutants, sample(mutants, 1e6, 1))

	_, err = operatorMutants("../../../missing")
	require.ErrorContains(t, err, "no Go files")
}
