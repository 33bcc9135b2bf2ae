package standard

var documents = group{}
