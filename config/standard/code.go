package standard

var code = group{}
