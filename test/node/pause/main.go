// Command pause is the program in the images of test/node. It waits for a signal, or with any argument ends at once.
package main

import (
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "crash" { // As runc ends when it cannot execute a program.
		println("cannot reach the database")
		os.Exit(255)
	}
	if len(os.Args) == 1 {
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
		<-stop
	}
}
