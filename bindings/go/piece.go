package glyd

// #include <glyd.h>
import "C"

import "unsafe"

// A Piece is what one read of a reply returns: usually one token, with its text.
type Piece struct {
	_ growable
	// Text may be empty, because an incomplete character, or text that could be the start of a stop
	// string, is held back for a later piece.
	Text string
	Kind PieceKind
	// Token is the token's id. A token that ends the thinking and begins the answer arrives as two
	// pieces, and the first has a negative id.
	Token Token
	// LogProbability is the log of the token's probability, before penalties, biases and temperature.
	LogProbability float32
	// Alternatives are the likeliest tokens, as many as [WithAlternatives] asked for.
	Alternatives []Alternative
	// Call is nil unless the piece belongs to a tool call, and the tool's name is complete.
	Call *CallPart
}

// A CallPart is one piece's fragment of a tool call, for showing the call while it streams.
type CallPart struct {
	_ growable
	// Number is the call's position in the reply, from 1.
	Number int
	ID     string
	Name   string
	// Arguments is this piece's fragment of them. Joined together, the fragments are a JSON object.
	Arguments string
}

// An Alternative is a token that the model could have chosen instead of a piece's.
type Alternative struct {
	_              growable
	Token          Token
	LogProbability float32
}

func copyPiece(raw *C.glyd_piece) Piece {
	var size C.size_t
	text := C.glyd_piece_text(raw, &size)
	piece := Piece{
		Text:           C.GoStringN(text, C.int(size)),
		Kind:           PieceKind(C.glyd_piece_kind(raw)),
		Token:          Token(C.glyd_piece_token(raw)),
		LogProbability: float32(C.glyd_piece_log_probability(raw)),
	}
	var id, name, arguments *C.char
	if number := int(C.glyd_piece_call(raw, &id, &name, &arguments)); number > 0 {
		piece.Call = &CallPart{Number: number, ID: C.GoString(id), Name: C.GoString(name), Arguments: C.GoString(arguments)}
	}
	var tokens *C.int32_t
	var logs *C.float
	count := C.glyd_piece_alternatives(raw, &tokens, &logs)
	for i, token := range unsafe.Slice(tokens, count) {
		alternative := Alternative{Token: Token(token), LogProbability: float32(unsafe.Slice(logs, count)[i])}
		piece.Alternatives = append(piece.Alternatives, alternative)
	}
	return piece
}
