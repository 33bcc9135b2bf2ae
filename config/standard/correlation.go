package standard

var correlation = group{}
