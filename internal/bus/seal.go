package bus

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
)

// saltBytes of randomness begin a sealed message. They give it a key of its own, since AES-GCM's random nonces
// are safe for only 2^32 messages under one key, which a busy cluster sends in days.
const saltBytes = 24

var errNotSealed = errors.New("it was not sealed with this journal's key")

// seal encrypts and authenticates a message. The label must be the same when it is opened.
func seal(key []byte, label string, message []byte) []byte {
	sealed := make([]byte, saltBytes, saltBytes+len(message)+aes.BlockSize)
	rand.Read(sealed)
	aead := cipherOf(key, sealed)
	return aead.Seal(sealed, sealed[:aead.NonceSize()], message, []byte(label))
}

// unseal overwrites what it is given.
func unseal(key []byte, label string, sealed []byte) ([]byte, error) {
	if len(sealed) < saltBytes {
		return nil, errNotSealed
	}
	salt, body := sealed[:saltBytes], sealed[saltBytes:]
	aead := cipherOf(key, salt)
	message, err := aead.Open(body[:0], salt[:aead.NonceSize()], body, []byte(label))
	if err != nil {
		return nil, errNotSealed
	}
	return message, nil
}

func cipherOf(key, salt []byte) cipher.AEAD {
	derived := hmac.New(sha256.New, key)
	derived.Write(salt)
	block, _ := aes.NewCipher(derived.Sum(nil)) // 32 bytes are a valid key.
	aead, _ := cipher.NewGCM(block)
	return aead
}
