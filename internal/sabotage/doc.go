// Package sabotage switches off one safeguard at a time, so that the fault test can show that it would notice. Without
// the build tag "sabotage" the switches are constants, and the code behind them is not compiled in.
package sabotage
