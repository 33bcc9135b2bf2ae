package standard

var serving = group{}
