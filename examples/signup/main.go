// Signup is a small application that takes its usernames from dibs. The browser
// checks names with <dibs-field>. This server, which alone has the token, holds
// the name while the e-mail address is confirmed, and then claims it.
//
//	export DIBS_TOKEN=$(openssl rand -hex 16)
//	dibs serve --allow-origin http://127.0.0.1:3000 &
//	go run ./signup
//
// It sends no e-mail: the confirmation link is printed instead.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "address of this application")
	service := flag.String("dibs", "http://127.0.0.1:8080", "base URL of dibs")
	flag.Parse()
	token := os.Getenv("DIBS_TOKEN")
	if token == "" {
		log.Fatal("set DIBS_TOKEN to the token of dibs serve")
	}

	mail := func(to, link string) { log.Printf("mail to %q: confirm at http://%s%s", to, *listen, link) }
	server := &http.Server{
		Addr:              *listen,
		Handler:           newApp(newClient(*service, token), mail),
		ReadHeaderTimeout: 10 * time.Second,
	}
	log.Printf("sign up at http://%s", *listen)
	log.Fatal(server.ListenAndServe())
}
