// Command crosscheck type-checks the programs for other systems, such as linux/arm.
// It works from the source, which takes seconds where compiling takes minutes.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, platform := range os.Args[1:] {
		system, arch, _ := strings.Cut(platform, "/")
		config := &packages.Config{
			Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedTypesSizes,
			Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0", "GOFLAGS="),
		}
		programs, err := packages.Load(config, "./cmd/...")
		if err != nil {
			log.Fatalf("%s: %v", platform, err)
		}

		errorCount := packages.PrintErrors(programs)
		if errorCount > 0 || len(programs) == 0 {
			log.Fatalf("the programs do not build for %s", platform)
		}
		fmt.Printf("%s: %d programs\n", platform, len(programs))
	}
}
