// Compare runs the benchmarks in interleaved rounds, has benchstat sum them up,
// and prints Markdown tables. Run it in bench/peers:
//
//	go run ./compare -rounds 10
//
// A round runs each benchmark once, with the libraries of one path back to back,
// so that a slow spell of the machine falls on all of them.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

var (
	rounds    = flag.Int("rounds", 10, "how many times to run each benchmark; a confidence interval needs 6")
	benchtime = flag.Duration("benchtime", 200*time.Millisecond, "the length of each run")
	pattern   = flag.String("bench", ".", "run only the benchmarks that match, as for go test")
	out       = flag.String("out", "", "the `folder` for the raw results (default: a new temporary one)")
)

var suites = []struct{ name, title, pkg string }{
	{"peers", "Against other libraries", "github.com/steady-go/steady/bench/peers"},
	{"alone", "On its own", "github.com/steady-go/steady/bench"},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("compare: ", err)
	}
}

func run() error {
	if *rounds < 1 || flag.NArg() > 0 {
		return errors.New("want only flags, and at least one round; see -h")
	}
	binaries, err := os.MkdirTemp("", "steady-compare-bin")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	if *out == "" {
		*out, err = os.MkdirTemp("", "steady-compare")
	} else {
		err = os.MkdirAll(*out, 0o755)
	}
	if err != nil {
		return err
	}

	found := false
	for _, suite := range suites {
		binary := filepath.Join(binaries, suite.name+".exe")
		if _, err := output("go", "test", "-c", "-o", binary, suite.pkg); err != nil {
			return err
		}
		results := filepath.Join(*out, suite.name+".txt")
		if err := measure(binary, results); err != nil {
			return err
		}
		summary, err := output("go", "tool", "benchstat", "-format", "csv", results)
		if err != nil {
			return err
		}
		figures, err := parse(bytes.NewReader(summary))
		if err != nil {
			return err
		}
		if len(figures) > 0 {
			found = true
			fmt.Printf("## %s\n\n%s\n", suite.title, table(figures))
		}
	}
	if !found {
		return fmt.Errorf("no benchmark matches %q", *pattern)
	}
	_, err = io.WriteString(os.Stdout, legend)
	return err
}

// measure runs the rounds, and writes what they print to the file results.
func measure(binary, results string) error {
	var all []byte
	for round := range *rounds {
		log.Printf("round %d of %d, for %s", round+1, *rounds, results)
		printed, err := output(binary, "-test.run=^$", "-test.bench="+*pattern, "-test.benchtime="+benchtime.String())
		if err != nil {
			return err
		}
		all = append(all, printed...)
	}
	return os.WriteFile(results, all, 0o644)
}

// output returns what a command prints. Its error holds all that the command said.
func output(name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return stdout, nil
}
