// Package deploy holds the files that run Thumper in production, and tests each with the tool that reads it.
package deploy
