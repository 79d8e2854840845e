// Paddle 3's format. Its keys are short: "#" is a kind or a name, "%" a value's number, "TT" a
// type, "D" data, and "I", "O" and "A" an operation's inputs, outputs and attributes.
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontend/paddle/model.h"
#include "support/check.h"

namespace tenfuse::paddle {
namespace {

using Json = nlohmann::json;

const Json::array_t& Items(const Json& list) { return list.get_ref<const Json::array_t&>(); }

// Without the number of its dialect.
std::string KindOf(const Json& object) {
  const std::string kind = object.at("#");
  return kind.substr(kind.find('.') + 1);
}

int64_t ReadInteger(const Json& number) {
  if (number.is_boolean()) return number.get<bool>();
  if (!number.is_number_integer() || (number.is_number_unsigned() && number.get<int64_t>() < 0))
    Fail("expected an int64, got {:.40}",
         number.is_primitive() ? number.dump() : number.type_name());
  return number;
}

bool IsArray(const Json& value) { return KindOf(value.at("TT")) == "t_dense_tensor_array"; }

// Of a tensor, or of an array's elements.
Declaration ReadType(const Json& value) {
  using enum DType;
  static const std::map<std::string, DType> dtypes = {
      {"t_bool", kBool},   {"t_i8", kInt8},    {"t_i16", kInt16},   {"t_i32", kInt32},
      {"t_i64", kInt64},   {"t_ui8", kUInt8},  {"t_f16", kFloat16}, {"t_bf16", kBFloat16},
      {"t_f32", kFloat32}, {"t_f64", kFloat64}};
  const Json& type = value.at("TT");
  const std::string element = KindOf(type.at("D").at(0));
  if (!dtypes.contains(element)) Fail("element type {} is not supported", element);
  Declaration declared{.dtype = dtypes.at(element)};
  for (const Json& size : Items(type.at("D").at(1))) declared.shape.push_back(ReadInteger(size));
  return declared;
}

Declaration Declare(const std::string& name, const std::string& variable, const Json& value) {
  if (KindOf(value.at("TT")) != "t_dtensor") Fail("'{}' is not a dense tensor", name);
  const Declaration type = ReadType(value);
  return {name, variable, type.dtype, type.shape};
}

// Paddle makes a list before it knows the dtype, and starts a variable that a loop defines as a 0-D
// zero. Only the type of the result is corrected later.
void FollowResultType(Operation& operation, const Json& result) {
  if (IsArray(result)) {
    operation.type = "create_array";
    operation.attributes = {{"dtype", std::string(Name(ReadType(result).dtype))}};
  } else if (operation.attributes["shape"] == Attribute(Integers())) {
    Integers shape = ReadType(result).shape;
    std::ranges::replace(shape, -1, 0);
    operation.attributes["shape"] = shape;
  }
}

Attribute ReadNumber(const Json& attribute) {
  // JSON has no such numbers.
  static const std::map<std::string, double> spelled = {
      {"INF", HUGE_VAL}, {"-INF", -HUGE_VAL}, {"NaN", NAN}};
  if (attribute.contains("VD")) {
    const auto found = spelled.find(attribute.at("VD"));
    return found == spelled.end() ? Attribute() : Reals{found->second};
  }
  if (!attribute.contains("D")) return {};
  const Json& data = KindOf(attribute) == "a_scalar" ? attribute.at("D").at(1) : attribute.at("D");
  if (data.is_number_float()) return Reals{data.get<double>()};
  return data.is_number() || data.is_boolean() ? Integers{ReadInteger(data)} : Attribute();
}

Attribute ReadAttribute(const Json& attribute) {
  const std::string kind = KindOf(attribute);
  if (kind == "a_str" || kind == "a_dtype" || kind == "a_layout")
    return attribute.at("D").get<std::string>();
  if (kind != "a_array" && kind != "a_intarray") return ReadNumber(attribute);
  Integers integers;
  Reals reals;
  for (const Json& item : Items(attribute.at("D"))) {
    const Attribute number = kind == "a_array" ? ReadNumber(item) : Integers{ReadInteger(item)};
    if (const auto* integer = std::get_if<Integers>(&number)) {
      reals.push_back(static_cast<double>(integers.emplace_back(integer->front())));
    } else if (const auto* real = std::get_if<Reals>(&number)) {
      reals.push_back(real->front());
    } else {
      return {};
    }
  }
  return integers.size() == reals.size() ? Attribute(integers) : reals;
}

bool IsPersistent(const Json& operation) {
  return operation.contains("OA") &&
         std::ranges::any_of(Items(operation.at("OA")), [](const Json& mark) {
           return mark.at("N") == "persistable" &&
                  ReadAttribute(mark.at("AT")) == Attribute(Integers{1});
         });
}

// A name that ends in "_" works in place, on its first operand unless it is listed here.
std::optional<size_t> OverwrittenOperand(const std::string& kind) {
  if (!kind.ends_with('_') || kind.ends_with("batch_norm_")) return {};
  return kind == "assign_out_" || kind == "where_" ? 1 : 0;
}

// Turns numbered values into variables. A value that is a list becomes several, and those that a
// block takes and yields become variables that it writes to.
class Reader {
 public:
  Model Read(const Json& program) {
    model_.body = ReadBlock(program, 0, {}, 0);
    for (auto& [column, output] : outputs_) model_.outputs.push_back(std::move(output));
    return std::move(model_);
  }

 private:
  static const Json& BlockOf(const Json& owner, size_t region) {
    return owner.at("regions").at(region).at("blocks").at(0);
  }

  std::string NewVariable(Block& block) {
    return *block.locals.insert(fmt::format("%{}", ++variable_count_)).first;
  }

  Names Define(const Json& value, Block& block, const char* key = "%") {
    const Json& type = value.at("TT");
    Names names(KindOf(type) == "t_vec" ? Items(type.at("D")).size() : 1);
    for (std::string& name : names) name = NewVariable(block);
    return values_[ReadInteger(value.at(key))] = names;
  }

  Names Use(const Json& value) {
    const int64_t number = ReadInteger(value.at("%"));
    if (number == 0) return {};
    if (!values_.contains(number)) Fail("value {} is used before it is defined", number);
    // Lists of lists could double at each step.
    constexpr size_t kMaxUses = 4'000'000;
    uses_ += values_[number].size();
    if (uses_ > kMaxUses) Fail("it has over {} operands", kMaxUses);
    return values_[number];
  }

  static Names Flattened(const std::vector<Slot>& slots) {
    Names all;
    for (const Slot& slot : slots) all.append_range(slot.variables);
    return all;
  }

  static Operation Copy(const Names& from, const Names& to) {
    if (from.size() != to.size()) Fail("a block has {} values, not {}", from.size(), to.size());
    return {"share_data", {{"", from}}, to};
  }

  Block ReadBlock(const Json& owner, size_t region, const Names& results, int depth) {
    if (depth > kMaxDepth) Fail("blocks nest over {} deep", kMaxDepth);
    Block block;
    for (const Json& stored : Items(BlockOf(owner, region).at("ops"))) {
      if (KindOf(stored) == "p") {
        const Json& value = stored.at("O");
        model_.parameters.push_back(
            Declare(stored.at("A").at(3), Only(Define(value, block)), value));
        continue;
      }
      Operation operation{KindOf(stored)};
      for (const Json& value : Items(stored.at("I"))) operation.inputs.push_back({"", Use(value)});
      for (const Json& attribute : Items(stored.at("A")))
        operation.attributes[attribute.at("N")] = ReadAttribute(attribute.at("AT"));
      if (operation.type == "yield") {
        if (!results.empty())
          block.operations.push_back(Copy(Flattened(operation.inputs), results));
      } else if (operation.type == "while") {
        AddLoop(stored, Flattened(operation.inputs), block, depth);
      } else if (!ReadList(stored, operation) && !ReadBorder(stored, operation, block)) {
        AddOperation(stored, std::move(operation), block, depth);
      }
    }
    return block;
  }

  // Those that only make a list or take it apart.
  bool ReadList(const Json& stored, const Operation& operation) {
    const std::string kind = stored.at("#");
    if (kind != "0.combine" && kind != "0.split" && kind != "0.slice") return false;
    const Names items = Flattened(operation.inputs);
    size_t next =
        kind == "0.slice" ? std::get<Integers>(operation.attributes.at("index")).at(0) : 0;
    for (const Json& value : Items(stored.at("O")))
      values_[ReadInteger(value.at("%"))] = kind == "0.combine" ? items : Names{items.at(next++)};
    return true;
  }

  // The model's inputs and outputs.
  bool ReadBorder(const Json& stored, const Operation& operation, Block& block) {
    if (operation.type != "data" && operation.type != "fetch") return false;
    const auto& name = std::get<std::string>(operation.attributes.at("name"));
    const Json& value = stored.at("O").at(0);
    if (operation.type == "data") {
      (IsPersistent(stored) ? model_.parameters : model_.inputs)
          .push_back(Declare(name, Only(Define(value, block)), value));
    } else {
      const Names fetched = values_[ReadInteger(value.at("%"))] = Flattened(operation.inputs);
      outputs_.emplace(operation.attributes.at("col"), Declaration{name, Only(fetched)});
    }
    return true;
  }

  // The operands, like what the body yields, are the condition and then the body's arguments.
  void AddLoop(const Json& stored, const Names& operands, Block& block, int depth) {
    Names carried = {NewVariable(block)};
    for (const Json& argument : Items(BlockOf(stored, 0).at("args")))
      carried.push_back(Only(Define(argument, block, "#")));
    block.operations.push_back(Copy(operands, carried));
    Operation loop{"while", {{"", {carried[0]}}}};
    loop.blocks.push_back(ReadBlock(stored, 0, carried, depth + 1));
    block.operations.push_back(std::move(loop));
    size_t next = 1;
    for (const Json& value : Items(stored.at("O")))
      values_[ReadInteger(value.at("%"))] = {carried.at(next++)};
  }

  void AddOperation(const Json& stored, Operation operation, Block& block, int depth) {
    const std::optional<size_t> overwritten = OverwrittenOperand(operation.type);
    if (operation.type.ends_with('_')) operation.type.pop_back();
    if (operation.type == "create_array" || operation.type == "full")
      FollowResultType(operation, stored.at("O").at(0));
    for (const Json& value : Items(stored.at("O"))) {
      Names names = Define(value, block);
      if (overwritten && operation.outputs.empty())
        names = values_[ReadInteger(value.at("%"))] = operation.inputs.at(*overwritten).variables;
      operation.outputs.append_range(names);
    }
    const size_t regions = stored.contains("regions") ? Items(stored.at("regions")).size() : 0;
    for (size_t i = 0; i < regions; ++i) {
      operation.blocks.push_back(stored.at("regions").at(i).at("blocks").empty()
                                     ? Block()
                                     : ReadBlock(stored, i, operation.outputs, depth + 1));
    }
    block.operations.push_back(std::move(operation));
  }

  static std::string Only(const Names& names) {
    if (names.size() != 1) Fail("expected one value, got {}", names.size());
    return names[0];
  }

  Model model_{Format::kJson};
  std::multimap<Attribute, Declaration> outputs_;  // By column.
  std::map<int64_t, Names> values_;
  int64_t variable_count_ = 0;
  size_t uses_ = 0;
};

}  // namespace

Model ReadJson(std::string_view contents, std::string_view subject) try {
  const Json document = Json::parse(contents);
  const Json::json_pointer magic("/base_code/magic");
  if (!document.contains(magic) || document.at(magic) != "pir")
    Fail("it is JSON, but not a Paddle program");
  return Reader().Read(document.at("program"));
} catch (const Json::parse_error& error) {
  if (error.byte > contents.size()) Fail("{} is truncated", subject);
  Fail("{} is not valid JSON in UTF-8, from byte {} on", subject, error.byte);
} catch (const Error& error) {
  Fail("{}: {}", subject, error.what());
} catch (const std::exception& error) {  // A part is absent, or has another type.
  Fail("{} is damaged: {}", subject, error.what());
}

}  // namespace tenfuse::paddle
