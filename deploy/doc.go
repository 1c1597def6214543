// Package deploy holds only tests, of the manifests and the Compose file beside it.
package deploy
