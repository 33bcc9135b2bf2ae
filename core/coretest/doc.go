// Package coretest helps to test components, ours and yours: a clock that moves when told to, a ledger in
// memory, and the conformance suite that every dispatcher must pass.
package coretest
