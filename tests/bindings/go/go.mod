module checks

go 1.23

require glyd v0.0.0

replace glyd => ../../../bindings/go
