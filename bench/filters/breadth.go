package main

func (b *benchmark) printBreadth() {}
