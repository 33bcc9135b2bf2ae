package sources

import "github.com/espalier-pubsub/espalier/core"

type command struct {
	core.Param
	run func(*exchange, *core.Args) error
}

var (
	accountParam     = core.String("accountName").Doc("The account.")
	objectParam      = core.String("objectId").Doc("The object's id, which no other object of the account has.")
	typeParam        = core.String("typeName").Doc("The type.")
	descriptionParam = core.String("description").Doc("Text for those who browse.")
	newDescription   = core.String("newDescription").Doc("Replaces the description.")
	afterParam       = core.String("after").Doc("Goes on from an answer that ended with <more after>.")
)

// Commands whose work grows with the directory may stand once in a request, which keeps the broker's pauses short.
var commands = []command{
	{
		core.Part("registerAccount", accountParam.Required(), descriptionParam).Repeated().Doc("Makes an account."),
		(*exchange).registerAccount,
	}, {
		core.Part("unregisterAccount", accountParam.Required()).Repeated().Doc("Removes an account with its objects and types."),
		(*exchange).unregisterAccount,
	}, {
		core.Part("changeAccount", accountParam.Required(), core.String("newAccountName").Doc("Renames it."), newDescription).
			Doc("Changes an account."),
		(*exchange).changeAccount,
	}, {
		core.Part("listAccounts", accountParam.Repeated().Doc("Only this account."), afterParam).Doc("Answers with an <accountList>."),
		(*exchange).listAccounts,
	}, {
		core.Part("newObject",
			core.String("objectName").Required().Doc("The name that those who browse see."), objectParam.Required(), accountParam.Required(),
			core.String("objectType").Doc("A type that is defined by the end of the request."),
			core.String("parentId").Doc("The object that it is part of."), descriptionParam,
		).Repeated().Doc("Makes an object."),
		(*exchange).newObject,
	}, {
		core.Part("removeObject", objectParam.Required(), accountParam.Required()).Repeated().Doc("Removes an object and all below it."),
		(*exchange).removeObject,
	}, {
		core.Part("modifyObject",
			core.String("objectName").Doc("Its present name."), objectParam.Required(),
			accountParam.Doc("The account, which is needed only if several have such an object."),
			core.String("newObjectName").Doc("Renames it."), core.String("newObjectId").Doc("Gives it another id."),
			core.String("newObjectType").Doc("Gives it another type, or none if empty."),
			core.String("newParentId").Doc("Moves it with all below it, to the top if empty."), newDescription,
		).Doc("Changes an object."),
		(*exchange).modifyObject,
	}, {
		core.Part("listObjects", accountParam.Required(), objectParam.Doc("Only this object and those below it."),
			core.Int("levels").Positive().Doc("How many levels to go down."), afterParam,
		).Doc("Answers with an <objectList>, in which each object comes before those below it."),
		(*exchange).listObjects,
	}, {
		core.Part("defineType", typeParam.Required(), accountParam.Doc("The account that has the type. Without one, all do."), descriptionParam,
			core.String("associatedEvent").Repeated().Doc("The name of an event that objects of the type give."),
		).Repeated().Doc("Makes or replaces a type."),
		(*exchange).defineType,
	}, {
		core.Part("removeType", accountParam.Doc("The account whose type it is, unless all have it."), typeParam.Required()).
			Doc("Removes a type that no object needs."),
		(*exchange).removeType,
	}, {
		core.Part("listTypes", accountParam.Required(), typeParam.Repeated().Doc("Only this type."), afterParam).
			Doc("Answers with a <typeList>."),
		(*exchange).listTypes,
	},
}

func commandParams() (params core.Params) {
	for _, c := range commands {
		params = append(params, c.Param)
	}
	return params
}

// changed returns a parameter if it is given, and otherwise what is there now.
func changed(a *core.Args, param, present string) string {
	if a.Has(param) {
		return a.String(param)
	}
	return present
}
