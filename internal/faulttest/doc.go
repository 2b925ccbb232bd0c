// Package faulttest holds only tests. They run three real servers on a real database, break things while clients check
// and write, and then ask whether one copy of the names, changed by one operation at a time, could have given every
// answer. Meanwhile an application changes its users with tickets, and is killed again and again; in the end its table
// and dibs must agree. docs/benchmarks.md tells how to run them.
package faulttest
