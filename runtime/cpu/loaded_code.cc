#include "runtime/cpu/loaded_code.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <utility>

#include "runtime/cpu/level.h"
#include "support/check.h"

namespace tenfuse::runtime {
namespace {

void RequireValid(bool holds) {
  if (!holds) Fail("the compiled code is damaged");
}

// A library may be beyond the reach of a call, which therefore goes through this.
struct [[gnu::packed]] Stub {
  std::array<uint8_t, 6> jump_to_what_follows = {0xff, 0x25};
  void* address;
};

class ObjectFile {
 public:
  // Takes room from `end` on.
  ObjectFile(std::string bytes, size_t& end) : bytes_(std::move(bytes)) {
    constexpr size_t kMostAlignment = 4096;
    const auto header = Read<Elf64_Ehdr>(0, 1)[0];
    table_ = header.e_shoff;
    sections_ = Read<Elf64_Shdr>(table_, header.e_shnum);
    for (Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_SYMTAB) {
        symbols_ = Entries<Elf64_Sym>(section);
        names_ = Section(section.sh_link);
      }
      if (!(section.sh_flags & SHF_ALLOC)) continue;
      RequireValid(!(section.sh_flags & SHF_WRITE) && section.sh_addralign <= kMostAlignment);
      const size_t alignment = std::max<size_t>(section.sh_addralign, 1);
      section.sh_addr = (end + alignment - 1) / alignment * alignment;
      end = section.sh_addr + Contents(section).size();
    }
    for (Elf64_Sym& symbol : symbols_) {
      if (symbol.st_shndx == SHN_UNDEF) symbol.st_value = std::exchange(end, end + sizeof(Stub));
    }
  }

  // Returns its functions.
  std::vector<CodeSymbol> LinkInto(char* memory) {
    std::vector<CodeSymbol> functions;
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_flags & SHF_ALLOC)
        Contents(section).copy(memory + section.sh_addr, section.sh_size);
    }
    for (const Elf64_Sym& symbol : symbols_) {
      if (symbol.st_shndx == SHN_UNDEF && symbol.st_name != 0) {
        const Stub stub{.address = dlsym(RTLD_DEFAULT, NameOf(symbol).c_str())};
        if (!stub.address) Fail("the compiled code calls '{}', which is missing", NameOf(symbol));
        std::memcpy(memory + PlaceOf(symbol), &stub, sizeof(stub));
      } else if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
        functions.push_back({NameOf(symbol), memory + PlaceOf(symbol), symbol.st_size});
      }
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA) continue;
      for (const Elf64_Rela& relocation : Entries<Elf64_Rela>(section))
        Relocate(relocation, Section(section.sh_info), memory);
    }
    return functions;
  }

  // The file, with the addresses that its sections have.
  std::string AsLoadedIn(const char* memory) && {
    for (Elf64_Shdr& section : sections_) {
      if (section.sh_flags & SHF_ALLOC) section.sh_addr += reinterpret_cast<uintptr_t>(memory);
    }
    std::ranges::copy(std::as_bytes(std::span(sections_)),
                      reinterpret_cast<std::byte*>(&bytes_[table_]));
    return std::move(bytes_);
  }

 private:
  void Relocate(const Elf64_Rela& relocation, const Elf64_Shdr& section, char* memory) const {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    const auto symbol = ELF64_R_SYM(relocation.r_info);
    RequireValid((type == R_X86_64_PC32 || type == R_X86_64_PLT32) && symbol < symbols_.size() &&
                 (section.sh_flags & SHF_ALLOC) && section.sh_size >= sizeof(int32_t) &&
                 relocation.r_offset <= section.sh_size - sizeof(int32_t));
    const size_t place = section.sh_addr + relocation.r_offset;
    const auto distance =
        static_cast<int32_t>(PlaceOf(symbols_[symbol]) + relocation.r_addend - place);
    std::memcpy(memory + place, &distance, sizeof(distance));
  }

  size_t PlaceOf(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx == SHN_UNDEF) return symbol.st_value;
    const Elf64_Shdr& section = Section(symbol.st_shndx);
    RequireValid((section.sh_flags & SHF_ALLOC) && symbol.st_value <= section.sh_size);
    return section.sh_addr + symbol.st_value;
  }

  std::string NameOf(const Elf64_Sym& symbol) const {
    RequireValid(symbol.st_name < names_.sh_size);
    const std::string_view rest = Contents(names_).substr(symbol.st_name);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  const Elf64_Shdr& Section(size_t number) const {
    RequireValid(number < sections_.size());
    return sections_[number];
  }
  std::string_view Bytes(size_t offset, size_t count) const {
    RequireValid(offset <= bytes_.size() && count <= bytes_.size() - offset);
    return std::string_view(bytes_).substr(offset, count);
  }
  std::string_view Contents(const Elf64_Shdr& section) const {
    return Bytes(section.sh_offset, section.sh_size);
  }
  template <typename T>
  std::vector<T> Read(size_t offset, size_t count) const {
    const std::string_view bytes = Bytes(offset, count * sizeof(T));
    std::vector<T> entries(count);
    bytes.copy(reinterpret_cast<char*>(entries.data()), bytes.size());
    return entries;
  }
  template <typename T>
  std::vector<T> Entries(const Elf64_Shdr& section) const {
    return Read<T>(section.sh_offset, section.sh_size / sizeof(T));
  }

  std::string bytes_;
  size_t table_ = 0;
  std::vector<Elf64_Shdr> sections_;  // Each address is an offset into the memory.
  std::vector<Elf64_Sym> symbols_;
  Elf64_Shdr names_{};
};

}  // namespace

LoadedCode::LoadedCode(const CpuCode& code) {
  if (code.level > HostLevel()) {
    Fail("the program was compiled for {}, but this processor has only {}", Name(code.level),
         Name(HostLevel()));
  }
  size_t size = 1;
  std::vector<ObjectFile> files;
  files.reserve(code.objects.size());
  for (const std::string& object : code.objects) files.emplace_back(object, size);
  RequireValid(std::in_range<int32_t>(size));
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) Fail("cannot allocate {} bytes", size);
  memory_ = {static_cast<char*>(mapped), [size](char* start) { munmap(start, size); }};

  std::map<std::string, void*> addresses;
  for (ObjectFile& file : files) {
    const std::vector<CodeSymbol> symbols = file.LinkInto(memory_.get());
    for (const CodeSymbol& symbol : symbols) addresses[symbol.name] = symbol.address;
    announcements_.emplace_back(std::move(file).AsLoadedIn(memory_.get()), symbols);
  }
  if (mprotect(mapped, size, PROT_READ | PROT_EXEC) != 0)
    Fail("the system does not let compiled code run: {}", std::strerror(errno));
  for (const std::string& name : code.functions) {
    RequireValid(addresses.contains(name));
    functions_.push_back(reinterpret_cast<KernelFunction>(addresses[name]));
  }
}

}  // namespace tenfuse::runtime
