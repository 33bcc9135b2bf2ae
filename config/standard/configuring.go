package standard

var configuring = group{}
