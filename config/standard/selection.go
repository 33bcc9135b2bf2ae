package standard

var selection = group{}
