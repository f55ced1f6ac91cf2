module glyd

go 1.23
