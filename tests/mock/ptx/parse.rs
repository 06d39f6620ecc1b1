//! The structure of a module: its variables, its functions, and their scopes and labels.

use std::ops::Range;

use super::assembler::Assembler;
use super::program::addresses::{
    ARGUMENTS, FUNCTIONS, GENERIC, SHARED, SHARED_STEP, VARIABLE_STEP, VARIABLES,
};
use super::program::{Function, Op, Program};
use super::scopes::Symbol;
use super::tokens::quote;
use super::types::Type;
use super::{Result, decode};

pub fn parse(source: &str) -> Result<Program> {
    let (mut code, mut program) = (Assembler::new(source), Program::default());
    while !code.tokens.peek().is_empty() {
        let read = item(&mut code, &mut program);
        read.map_err(|reason| format!("{reason}, in {}", quote(source, code.origin)))?;
    }
    Ok(program)
}

fn item(code: &mut Assembler<'_>, program: &mut Program) -> Result {
    code.start_statement();
    match code.tokens.peek() {
        ".version" | ".address_size" => _ = [code.tokens.take(), code.tokens.take()],
        ".target" | ".file" => code.tokens.skip_past('\n'),
        ".pragma" => code.tokens.skip_past(';'),
        ".visible" | ".weak" | ".extern" => _ = code.tokens.take(),
        ".entry" | ".func" => function(code, program)?,
        ".global" | ".const" | ".shared" => variables(code, program)?,
        _ => return Err("unknown directive".into()),
    }
    Ok(())
}

/// The type of a variable's elements, as its declaration starts.
struct Element {
    of: Type,
    bytes: usize,
    alignment: usize,
}

impl Element {
    fn read(code: &mut Assembler<'_>) -> Result<Self> {
        let (mut of, mut len, mut alignment, mut is_pointer) = (None, 1, None, false);
        while code.tokens.peek().starts_with('.') {
            match code.tokens.take() {
                // What follows `.ptr` describes the memory pointed to.
                ".ptr" => is_pointer = true,
                ".align" if is_pointer => _ = code.tokens.integer()?,
                _ if is_pointer => {}
                ".align" => alignment = Some(code.tokens.integer()? as usize),
                ".v2" => len = 2,
                ".v4" => len = 4,
                name => {
                    of = Some(Type::named(name).ok_or_else(|| format!("unknown type `{name}`"))?)
                }
            }
        }
        let of = of.ok_or("a variable has no type")?;
        let bytes = len * of.bytes();
        Ok(Self { of, bytes, alignment: alignment.unwrap_or(bytes).max(1) })
    }

    /// The next variable's name and bytes, which are 0 for `name[]`.
    fn variable<'a>(&self, code: &mut Assembler<'a>) -> Result<(&'a str, usize)> {
        let (name, mut bytes) = (code.tokens.name()?, self.bytes);
        while code.tokens.take_if("[") {
            bytes *= code.list("]", |code| code.tokens.integer())?.iter().sum::<u64>() as usize;
        }
        Ok((name, bytes))
    }
}

fn variables(code: &mut Assembler<'_>, program: &mut Program) -> Result {
    let (space, element) = (code.tokens.take(), Element::read(code)?);
    let declare = |code: &mut Assembler<'_>| {
        let (name, bytes) = element.variable(code)?;
        let symbol = match space {
            ".local" | ".param" => {
                return code.scopes.declare_local(name, bytes, element.alignment).map(drop);
            }
            ".shared" if bytes == 0 => Symbol::Fixed { address: SHARED, window: GENERIC },
            ".shared" => {
                program.shared.push(bytes);
                Symbol::Fixed {
                    address: SHARED + program.shared.len() as u64 * SHARED_STEP,
                    window: GENERIC,
                }
            }
            _ => {
                let mut contents = Vec::new();
                if code.tokens.take_if("=") {
                    initialiser(code, element.of, &mut contents)?;
                }
                contents.resize(bytes.max(contents.len()), 0);
                let address = VARIABLES + program.variables.len() as u64 * VARIABLE_STEP;
                program.variables.push(contents);
                Symbol::Fixed { address, window: 0 }
            }
        };
        code.scopes.declare(name, symbol)
    };
    code.list(";", declare).map(drop)
}

fn initialiser(code: &mut Assembler<'_>, of: Type, contents: &mut Vec<u8>) -> Result {
    if code.tokens.take_if("{") {
        return code.list("}", |code| initialiser(code, of, contents)).map(drop);
    }
    let value = if code.tokens.at_name() {
        // The variables that it can name have the same address in the generic space.
        let wrapped = code.tokens.take_if("generic") && code.tokens.take_if("(");
        let Symbol::Fixed { address, .. } = code.symbol()? else {
            return Err("an initialiser names something with no fixed address".into());
        };
        if wrapped {
            code.tokens.expect(")")?;
        }
        address.wrapping_add(code.tokens.displacement()?)
    } else {
        of.encode(code.tokens.literal()?)
    };
    contents.extend(&value.to_le_bytes()[..of.bytes()]);
    Ok(())
}

/// A parameter's name, bytes and alignment.
type Parameter<'a> = (&'a str, usize, usize);

fn parameters<'a>(code: &mut Assembler<'a>) -> Result<Vec<Parameter<'a>>> {
    if !code.tokens.take_if("(") {
        return Ok(Vec::new());
    }
    code.list(")", |code| {
        code.tokens.expect(".param")?;
        let element = Element::read(code)?;
        element.variable(code).map(|(name, bytes)| (name, bytes, element.alignment))
    })
}

fn place<'a>(
    code: &mut Assembler<'a>,
    parameters: &[Parameter<'a>],
    is_kernel: bool,
) -> Result<Vec<Range<usize>>> {
    let mut end = 0usize;
    let place = |&(name, bytes, alignment)| {
        if !is_kernel {
            return code.scopes.declare_local(name, bytes, alignment);
        }
        let start = end.next_multiple_of(alignment);
        end = start + bytes;
        let address = ARGUMENTS + start as u64;
        code.scopes.declare(name, Symbol::Fixed { address, window: GENERIC }).map(|()| start..end)
    };
    parameters.iter().map(place).collect()
}

fn function(code: &mut Assembler<'_>, program: &mut Program) -> Result {
    let is_kernel = code.tokens.take() == ".entry";
    let (results, name, inputs) = (parameters(code)?, code.tokens.name()?, parameters(code)?);
    let known = program.functions.iter().position(|function| function.name == name);
    let index = known.unwrap_or(program.functions.len());
    if known.is_none() {
        program.functions.push(Function { name: name.into(), ..Function::default() });
        code.scopes
            .declare(name, Symbol::Fixed { address: FUNCTIONS + index as u64, window: 0 })?;
    }
    // The driver has checked the launch against directives such as `.maxntid`.
    while !code.tokens.take_if("{") {
        if matches!(code.tokens.take(), ";" | "") {
            return Ok(());
        }
    }
    if !program.functions[index].ops.is_empty() {
        return Err(format!("`{name}` is defined twice"));
    }
    code.scopes.enter();
    code.function.name = name.into();
    code.function.results = place(code, &results, false)?;
    code.function.parameters = place(code, &inputs, is_kernel)?;
    block(code, program)?;
    code.emit(Op::Return);
    program.functions[index] = code.finish_function()?;
    Ok(())
}

/// Statements, up to the closing brace.
fn block(code: &mut Assembler<'_>, program: &mut Program) -> Result {
    loop {
        code.start_statement();
        match code.tokens.peek() {
            "}" => return code.tokens.expect("}"),
            "{" => {
                code.tokens.take();
                code.scopes.enter();
                block(code, program)?;
                code.leave_scope()?;
            }
            ".reg" => registers(code)?,
            ".local" | ".param" | ".shared" | ".global" | ".const" => variables(code, program)?,
            ".pragma" => code.tokens.skip_past(';'),
            ".loc" => code.tokens.skip_past('\n'),
            "@" => {
                code.tokens.take();
                let value = !code.tokens.take_if("!");
                let (predicate, name) = (code.destination()?, code.tokens.name()?);
                decode::instruction(code, name, Some((predicate, value)))?;
            }
            _ => {
                let name = code.tokens.name()?;
                if code.tokens.take_if(":") {
                    label(code, name)
                } else {
                    decode::instruction(code, name, None)
                }?;
            }
        }
    }
}

fn registers(code: &mut Assembler<'_>) -> Result {
    code.tokens.take();
    Type::named(code.tokens.take()).ok_or("unknown type of register")?;
    let declare = |code: &mut Assembler<'_>| {
        let (name, mut count) = (code.tokens.name()?, None);
        if code.tokens.take_if("<") {
            count = Some(code.tokens.integer()? as usize);
            code.tokens.expect(">")?;
        }
        code.scopes.declare_registers(name, count)
    };
    code.list(";", declare).map(drop)
}

fn label<'a>(code: &mut Assembler<'a>, name: &'a str) -> Result {
    let symbol = if code.tokens.take_if(".branchtargets") {
        Symbol::BranchTargets(code.list(";", |code| code.tokens.name())?)
    } else if code.tokens.take_if(".callprototype") {
        code.tokens.skip_past(';');
        Symbol::Prototype
    } else {
        Symbol::Label(code.function.ops.len())
    };
    code.scopes.declare(name, symbol)
}
