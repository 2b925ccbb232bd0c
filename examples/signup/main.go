// Signup is a small application with a table of users, whose names dibs keeps. A user signs up, confirms by e-mail,
// changes the name and deletes the account. Each is one transaction, so a row exists if and only if it owns its name.
//
//	go run ./signup                                # on SQLite
//	go run ./signup -db postgres://localhost/app   # on PostgreSQL
//
// It prints the confirmation link in place of sending it. It leaves out what has no bearing on names: passwords, signing
// in again, and the expiry of links and sessions.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "the `address` to serve on")
	address := flag.String("db", "signup.db", "the application's `database`: a SQLite file, or a postgres:// URL")
	flag.Parse()

	a, err := openAccounts(context.Background(), *address)
	if err != nil {
		log.Fatal(err)
	}
	mail := func(to, link string) { log.Printf("mail to %q: confirm at http://%s%s", to, *listen, link) }
	server := &http.Server{Addr: *listen, Handler: newSite(a, mail), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("sign up at http://%s", *listen)
	log.Fatal(server.ListenAndServe())
}
