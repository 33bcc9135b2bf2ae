package standard

var explaining = group{}
