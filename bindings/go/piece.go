package glyd

// #include <glyd.h>
import "C"

import "unsafe"

// A Piece is one token of a reply.
type Piece struct {
	_ growable
	// Text may be empty: part of a character, or what could begin a stop string, comes later.
	Text string
	Kind PieceKind
	// Token is negative where one token's text is of several kinds, and another piece has it.
	Token Token
	// LogProbability is the token's, before penalties, biases and temperature.
	LogProbability float32
	// Alternatives are the likeliest tokens, as many as [WithAlternatives] asked for.
	Alternatives []Alternative
	// Call is nil unless the piece is of a tool call whose name is whole.
	Call *CallPart
}

// A CallPart is what one piece has of a tool call, for showing the call while it streams.
type CallPart struct {
	_ growable
	// Number is the call's in the reply, from 1.
	Number int
	ID     string
	Name   string
	// Arguments is this piece's part of them. A call's parts join to a JSON object.
	Arguments string
}

// An Alternative is a token that could have come at a piece's place.
type Alternative struct {
	_              growable
	Token          Token
	LogProbability float32
}

// A PieceKind is what a piece's text is part of. Show the kinds that you know, and skip the others.
type PieceKind int32

// The kinds.
const (
	PieceAnswer   PieceKind = C.GLYD_PIECE_ANSWER
	PieceThinking PieceKind = C.GLYD_PIECE_THINKING
	PieceToolCall PieceKind = C.GLYD_PIECE_TOOL_CALL // as written; [Stream.Message] has it parsed
)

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
