import {confirmed, notify, oneAtATime} from './actions.js';
import {asRefusal} from './api.js';
import {card, h, keyedList, newId, setText} from './dom.js';
import {label} from './format.js';
/** @import {Field, Form, Page, Problem, View} from './types.js' */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/**
 * @param {Form} first
 * @param {Page} page
 * @returns {View<Form>}
 */
export function formView(first, page) {
  let shown = first;
  /** @type {Map<string, ReturnType<typeof fieldView>>} */
  const fields = new Map();
  const list = keyedList(h('div', {class: 'fields'}), /** @param {Field} field */ field => `${field.name} ${field.choices}`, field => {
    const view = fieldView(field);
    fields.set(field.name, view);
    return view;
  });
  const trouble = h('p', {class: 'alert', role: 'alert'});

  /** @param {Problem[]} problems each has its field's name for a file */
  const show = problems => {
    for (const [name, field] of fields) field.blame(problems.filter(problem => problem.file === name));
    setText(trouble, problems.filter(problem => !fields.has(problem.file ?? '')).map(problem => problem.message).join('\n'));
    /** @type {HTMLElement | null} */ (list.element.querySelector('[aria-invalid=true]'))?.focus();
  };

  const submit = oneAtATime(async () => {
    const {action, label: agreement, confirm} = shown.button;
    const values = Object.fromEntries(shown.fields.map(({name}) => [name, fields.get(name)?.read() ?? '']));
    if (confirm && !await confirmed(confirm, agreement)) return;
    try {
      notify(await page.act(action, values) || 'Done.');
      for (const field of fields.values()) field.settle(values);
      show([]);
    } catch (error) {
      show(asRefusal(error).problems);
    }
  });

  const element = card(first.title);
  element.classList.add('half');
  element.append(h('form', {onsubmit: submit}, list.element, trouble,
    h('button', {class: first.button.confirm ? 'primary danger' : 'primary'}, first.button.label)));
  return {
    element,
    update(data) {
      shown = data;
      list.update(data.fields);
    },
  };
}

/**
 * @param {Field} field
 * @returns {Control}
 */
function controlFor(field) {
  if (field.secret) return h('input', {type: 'password', autocomplete: 'new-password'});
  if (field.repeated) return h('textarea', {rows: 3, placeholder: 'One to a line', spellcheck: 'false'});
  if (field.type === 'bool') return h('input', {type: 'checkbox'});
  if (field.choices) return h('select', {}, !field.value && h('option'), ...field.choices.map(choice => h('option', {value: choice}, choice)));
  return h('input', {type: 'text', autocomplete: 'off', spellcheck: 'false'}); // type=number would round 64-bit integers
}

/**
 * @param {Field} first
 * @returns {View<Field> & {read: () => string, settle: (sent: Record<string, string>) => void, blame: (problems: Problem[]) => void}}
 */
function fieldView(first) {
  const control = controlFor(first);
  const box = control instanceof HTMLInputElement && control.type === 'checkbox' ? control : null;
  const doc = h('small', {id: newId()}, first.doc);
  const fault = h('small', {id: newId(), class: 'fault'});
  Object.assign(control, {name: first.name, required: first.required && !box});
  control.setAttribute('aria-describedby', `${fault.id} ${doc.id}`);

  let offered = first.value;
  let edited = false;
  control.addEventListener('input', () => { edited = true; });
  const read = () => box ? String(box.checked) : control.value;
  const showOffered = () => {
    if (box) box.checked = offered === 'true';
    else if (control.value !== offered) control.value = offered;
  };
  return {
    element: h('div', {class: box ? 'field box' : 'field'}, h('label', {}, h('span', {}, label(first.name)), control), fault, doc),
    read,
    update(field) {
      offered = field.value;
      if (!edited) showOffered();
    },
    settle(sent) {
      edited = read() !== sent[first.name]; // typed while the action ran
      if (!edited) showOffered();
    },
    blame(problems) {
      control.ariaInvalid = String(problems.length > 0);
      setText(fault, problems.map(problem => problem.message).join('\n'));
    },
  };
}
