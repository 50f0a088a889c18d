package main

import (
	"strings"
	"testing"
)

func TestTableGivesRatiosAndAddedAllocations(t *testing.T) {
	figures, err := parse(strings.NewReader(`goos: linux
,results.txt,
,sec/op,CI
HotPath/path=retries/lib=bare-2,1e-07,1%
HotPath/path=retries/lib=steady-2,5e-07,2%
HotPath/path=retries/lib=go-retryablehttp-2,2.1234e-06,3%
geomean,4e-07,

,results.txt,
,allocs/op,CI
HotPath/path=retries/lib=bare-2,3,0%
HotPath/path=retries/lib=steady-2,6,0%
HotPath/path=retries/lib=go-retryablehttp-2,32,0%

,results.txt,
,cpu-sec/op,CI
Queue/path=rate/n=10000-2,0.05,4%
Queue/path=rate/n=100000-2,0.55,5%
`))
	if err != nil {
		t.Fatal(err)
	}
	want := `| HotPath/retries | bare | 100ns ± 1% | 0.20 |  |
|  | steady | 500ns ± 2% | 1.00 | 3 |
|  | go-retryablehttp | 2.12µs ± 3% | 4.25 | 29 |
| Queue/rate | n=10000 | 50ms ± 4% | 1.00 |  |
|  | n=100000 | 550ms ± 5% | 11.00 |  |
`
	if got := table(figures); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%swant it to end in\n%s", got, want)
	}
}
