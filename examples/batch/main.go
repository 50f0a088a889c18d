// Batch sends a list of URLs to a Geekflare endpoint as fast as the plan allows,
// and writes the answers as JSON Lines.
//
//	go run ./examples/batch
//	go run ./examples/batch -credits 20
//	GEEKFLARE_API_KEY=... go run ./examples/batch -live -endpoint /up -out results.jsonl urls.txt
//
// Without -live it calls a faulty stand-in on loopback, and costs nothing.
//
// The list is UTF-8 text with a URL on each line. A bare domain gets https://, a #
// at the start of a line or after a space begins a comment, and a repeat is sent
// once. A bad line stops the run before its first call.
//
// Each line of the results has an outcome: "done", "failed" (the fault of the URL
// or its site) or "unknown" (sent and perhaps charged, but not answered). The file
// is only ever added to, and a URL that has a line in it for the same endpoint is
// not sent again. To repeat one, delete its line.
//
// Ctrl-C, or a refusal such as a 402, stops the sending and waits for the calls
// already sent; a second Ctrl-C gives those up. What is left to do is saved as a
// list beside the results.
//
// The exit status is 0 if every URL has a result, 1 if not, and 2 if the run could
// not start.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/steady-go/steady/geekflare"
)

const (
	exitFinished = iota
	exitUnfinished
	exitNotStarted
)

// An environment is all that a run takes from outside, but for its files.
type environment struct {
	stdout, stderr io.Writer
	terminal       bool // stderr is one
	apiKey         string
	interrupts     <-chan os.Signal
	network        http.RoundTripper
}

func main() {
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	info, err := os.Stderr.Stat()
	os.Exit(run(os.Args[1:], environment{
		stdout:     os.Stdout,
		stderr:     os.Stderr,
		terminal:   err == nil && info.Mode()&os.ModeCharDevice != 0,
		apiKey:     os.Getenv("GEEKFLARE_API_KEY"),
		interrupts: interrupts,
		network:    http.DefaultTransport,
	}))
}

var endpointName = regexp.MustCompile(`^(/[\w-]+)+$`)

type options struct {
	list, out, endpoint string
	live                bool
	credits, inFlight   int
}

func run(args []string, env environment) int {
	var opts options
	flags := flag.NewFlagSet("batch", flag.ContinueOnError)
	flags.SetOutput(env.stderr)
	flags.BoolVar(&opts.live, "live", false, "call the real API with $GEEKFLARE_API_KEY, and spend credits")
	flags.StringVar(&opts.endpoint, "endpoint", "/up", "the `path` to send each URL to")
	flags.StringVar(&opts.out, "out", "", "add the results to this `file`, and skip the URLs it has (default: a new temporary file)")
	flags.IntVar(&opts.inFlight, "in-flight", 0, "the most calls in flight; a slow endpoint needs rate × seconds a call (default: the plan's rate)")
	flags.IntVar(&opts.credits, "credits", 500, "the stand-in's opening balance")
	flags.Usage = func() {
		fmt.Fprintln(env.stderr, "usage: batch [flags] [file with a URL on each line]")
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return exitFinished
	} else if err != nil {
		return exitNotStarted
	}
	opts.list, opts.endpoint = flags.Arg(0), "/"+strings.Trim(opts.endpoint, "/")

	status, err := exitNotStarted, opts.check(flags, env.apiKey)
	if err == nil {
		status, err = process(opts, env)
	}
	if err != nil {
		fmt.Fprintln(env.stderr, "batch:", err)
	}
	return status
}

func (o options) check(flags *flag.FlagSet, apiKey string) error {
	creditsSet := false
	flags.Visit(func(f *flag.Flag) { creditsSet = creditsSet || f.Name == "credits" })
	switch {
	case flags.NArg() > 1:
		return errors.New("expected one file of URLs, after the flags")
	case o.live && strings.TrimSpace(apiKey) == "":
		return errors.New("-live needs the key in GEEKFLARE_API_KEY")
	case o.live && creditsSet:
		return errors.New("-credits is the stand-in's balance, and would not limit what -live spends: leave it out")
	case o.inFlight < 0:
		return errors.New("-in-flight must not be negative")
	case !endpointName.MatchString(o.endpoint):
		return errors.New("-endpoint is a path such as /up or /lighthouse")
	case o.endpoint == "/search":
		return errors.New("/search takes queries, not URLs: choose another -endpoint")
	}
	return nil
}

func liveConfig(env environment) geekflare.Config {
	return geekflare.Config{APIKey: env.apiKey, BaseURL: geekflare.DefaultBaseURL, Base: env.network}
}

// process does everything that can fail for free before it makes the first call.
func process(opts options, env environment) (status int, err error) {
	targets, repeats := sampleTargets(opts.live), 0
	if opts.list != "" {
		if targets, repeats, err = loadTargets(opts.list); err != nil {
			return exitNotStarted, err
		}
	}
	cfg, where := liveConfig(env), "the live API"
	if !opts.live {
		standIn := newStandIn(opts.credits, targets)
		defer standIn.Close()
		cfg.APIKey, cfg.BaseURL, where = standInKey, standIn.Start(), "a stand-in with faults (-live calls the real API)"
	}
	screen := &screen{w: env.stderr, terminal: env.terminal}
	b, err := newBatch(cfg, opts, screen)
	if err != nil {
		return exitNotStarted, err
	}
	results, err := openResults(opts.out)
	if err != nil {
		return exitNotStarted, err
	}
	todo := results.lacking(targets, opts.endpoint, opts.live)

	screen.note("Sending %s to %s on %s.", count(len(todo), "URL"), opts.endpoint, where)
	if repeats > 0 {
		screen.note("Skipping %s in the list.", count(repeats, "repeat"))
	}
	if had := len(targets) - len(todo); had > 0 {
		screen.note("Skipping %s already in %s.", count(had, "URL"), results.path())
	}
	sum := b.run(todo, results, env.interrupts)
	err = errors.Join(sum.saveErr, results.close())

	sum.print(env.stdout, results.path())
	if len(sum.left) > 0 {
		list, saveErr := saveTargets(results.path(), sum.left)
		if err = errors.Join(err, saveErr); saveErr == nil {
			fmt.Fprintf(env.stdout, "\nWhat is left is listed in %s. To go on:\n  %s\n", list, opts.command(results.path(), list))
		}
	}
	if len(sum.left) > 0 || err != nil {
		return exitUnfinished, err
	}
	return exitFinished, nil
}
