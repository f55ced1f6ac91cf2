package glyd

// A LoadOption is a setting for the calls that take a model's name. The call refuses a value that is
// out of range.
type LoadOption func(*settings) error

// A Layout is how weights are stored on the device. All give the same logits.
type Layout string

// The layouts.
const (
	LayoutAuto     Layout = "auto"     // the fastest that fits
	LayoutBF16     Layout = "bf16"     // the checkpoint's 16 bits
	Layout12Bit    Layout = "12bit"    // about 12 bits a weight
	LayoutSmallest Layout = "smallest" // about 11 bits a weight
)

// An Embedding is where an embedding table is kept.
type Embedding string

// The places.
const (
	EmbeddingAuto   Embedding = "auto" // on the device, where it fits
	EmbeddingDevice Embedding = "device"
	EmbeddingHost   Embedding = "host"
)

// A Matmul is whose kernels compute the products.
type Matmul string

// The kernels.
const (
	MatmulGlyd     Matmul = "glyd"
	MatmulCuBLASLt Matmul = "cublaslt" // for the bits that cuBLASLt gives
)

// WithDevice chooses "auto" (the default), "cpu", "cuda" or "cuda:N".
func WithDevice(device string) LoadOption { return setText("device", device) }

// WithLayout sets how weights are stored. By default it is the fastest layout that fits.
func WithLayout(layout Layout) LoadOption { return setText("layout", string(layout)) }

// WithEmbedding sets where a GPU's model keeps an embedding table that is not also its head.
func WithEmbedding(embedding Embedding) LoadOption { return setText("embedding", string(embedding)) }

// WithMatmul sets whose kernels compute the products.
func WithMatmul(matmul Matmul) LoadOption { return setText("matmul", string(matmul)) }

// WithGraph sets whether a decode step is the replay of a CUDA Graph, as it is by default.
func WithGraph(on bool) LoadOption { return setBool("graph", on) }

// WithFallback adds matrices for cuBLASLt, such as "layers.3.down", or "down".
func WithFallback(matrices ...string) LoadOption { return addList("fallback", matrices) }

// WithMaxCapability chooses kernels as for a GPU of this compute capability: 80 for 8.0.
func WithMaxCapability(capability int) LoadOption { return setInt("max_capability", capability) }

// WithThreads sets the threads for the CPU's work. By default there is one for each processor.
func WithThreads(threads int) LoadOption { return setInt("threads", threads) }

// WithContextLength sets the most tokens in a sequence. By default it is as many as fit.
func WithContextLength(tokens int) LoadOption { return setInt("context", tokens) }

// WithChunk sets the most prompt tokens computed while other streams wait.
func WithChunk(tokens int) LoadOption { return setInt("chunk", tokens) }

// WithMemoryBudget sets the most bytes allocated on the device, cache included.
func WithMemoryBudget(bytes int64) LoadOption { return setInt("memory_budget", bytes) }

// WithRoundToBF16 accepts float32 and float16 weights that need rounding.
func WithRoundToBF16(on bool) LoadOption { return setBool("round_to_bf16", on) }

// WithDraft speculates with "lookup", or with the named smaller model. Replies stay the same.
func WithDraft(name string) LoadOption { return setText("draft", name) }

// WithOverwrite lets packing and unpacking replace an earlier result.
func WithOverwrite(on bool) LoadOption { return setBool("overwrite", on) }
