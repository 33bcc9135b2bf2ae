package standard

var directories = group{}
