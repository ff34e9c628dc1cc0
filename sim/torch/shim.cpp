// The parts of a CUDA backend that PyTorch takes only from C++. Whatever has a meaning is decided in Python.
#include <ATen/EmptyTensor.h>
#include <ATen/core/Generator.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <cstring>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace {
using namespace c10;

// In the order of `Question` in shim.py.
enum Question { NEW_STREAM, RECORD, WAIT, AWAIT_EVENT, AWAIT_STREAM, AWAIT_DEVICE, ELAPSED, IS_CAPTURING, PIN, IS_PINNED };
int64_t (*ask)(Question, int64_t, int64_t);

const Device GPU(DeviceType::CUDA, 0);
thread_local StreamId current_stream = 0;

// Destructors run on any thread, and after Python has gone. So they only leave word, which Python collects.
auto& lock = *new std::mutex;
auto& dropped = *new std::vector<void*>;
auto& held = *new std::unordered_map<void*, DataPtr>;

void drop(void* what) {
  std::lock_guard guard(lock);
  dropped.push_back(what);
}

int64_t number(const void* pointer) { return reinterpret_cast<int64_t>(pointer); }
Stream stream_of(StreamId id) { return Stream(Stream::UNSAFE, GPU, id); }

struct Guard final : impl::DeviceGuardImplInterface {
  DeviceType type() const override { return DeviceType::CUDA; }
  DeviceIndex deviceCount() const noexcept override { return 1; }
  Device getDevice() const override { return GPU; }
  void setDevice(Device to) const override { TORCH_CHECK(to.index() <= 0, "CUDA error: invalid device ordinal"); }
  void uncheckedSetDevice(Device) const noexcept override {}
  Device exchangeDevice(Device to) const override { return setDevice(to), GPU; }

  Stream getStream(Device) const override { return stream_of(current_stream); }
  Stream getDefaultStream(Device) const override { return stream_of(0); }
  Stream getNewStream(Device, int) const override { return stream_of(ask(NEW_STREAM, 0, 0)); }
  Stream getStreamFromGlobalPool(Device on, bool) const override { return getNewStream(on, 0); }
  Stream exchangeStream(Stream to) const override { return stream_of(std::exchange(current_stream, to.id())); }
  void* getStreamNativeHandle(const Stream of) const override { return reinterpret_cast<void*>(of.id()); }
  bool isStreamCapturing(const Stream& of) const override { return ask(IS_CAPTURING, of.id(), 0); }
  bool queryStream(const Stream& of) const override { return ask(AWAIT_STREAM, of.id(), false); }
  void synchronizeStream(const Stream& of) const override { ask(AWAIT_STREAM, of.id(), true); }
  void synchronizeDevice(const DeviceIndex) const override { ask(AWAIT_DEVICE, 0, 0); }

  void record(void** event, const Stream& on, const DeviceIndex, const EventFlag) const override {
    *event = reinterpret_cast<void*>(ask(RECORD, number(*event), on.id()));
  }
  void block(void* event, const Stream& on) const override { ask(WAIT, number(event), on.id()); }
  bool queryEvent(void* event) const override { return ask(AWAIT_EVENT, number(event), false); }
  void synchronizeEvent(void* event) const override { ask(AWAIT_EVENT, number(event), true); }
  void destroyEvent(void* event, const DeviceIndex) const noexcept override { drop(event); }
  double elapsedTime(void* from, void* to, const DeviceIndex) const override {
    return ask(ELAPSED, number(from), number(to)) * 1e-6;
  }
};

// The state of CUDA's generator, which libraries read to seed their own kernels.
struct Philox final : GeneratorImpl {
  uint64_t state[2];  // the seed and the offset

  Philox(uint64_t seed = default_rng_seed_val, uint64_t offset = 0)
      : GeneratorImpl(GPU, DispatchKeySet(DispatchKey::CUDA)), state{seed, offset} {}
  void set_current_seed(uint64_t seed) override { state[0] = seed, state[1] = 0; }
  uint64_t current_seed() const override { return state[0]; }
  uint64_t seed() override { return set_current_seed(c10::detail::getNonDeterministicRandom(true)), state[0]; }
  uint64_t get_offset() const override { return state[1]; }
  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state[1] = offset;
  }
  intrusive_ptr<TensorImpl> get_state() const override {
    auto bytes = at::detail::empty_cpu({int64_t(sizeof state)}, ScalarType::Byte);
    std::memcpy(bytes.mutable_data_ptr(), state, sizeof state);
    return bytes.getIntrusivePtr();
  }
  void set_state(const TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state, "RNG state is wrong size");
    std::memcpy(state, bytes.data(), sizeof state);
  }
  GeneratorImpl* clone_impl() const override { return new Philox(state[0], state[1]); }
};

struct Pinned final : Allocator {
  DataPtr allocate(size_t size) override {
    void* data = size ? reinterpret_cast<void*>(ask(PIN, size, 0)) : nullptr;
    TORCH_CHECK(data || !size, "cannot pin ", size, " bytes");
    return {data, data, drop, Device(DeviceType::CPU)};
  }
  void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }
};

struct Hooks final : at::CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex getCurrentDevice() const override { return 0; }
  DeviceIndex current_device() const override { return 0; }
  long versionCuDNN() const override { return 0; }
  long versionRuntimeCuDNN() const override { return 0; }
  std::string showConfig() const override { return ""; }
  at::Generator getNewGenerator(DeviceIndex) const override { return at::make_generator<Philox>(); }
  bool isPinnedPtr(const void* data) const override { return ask(IS_PINNED, number(data), 0); }
  Allocator* getPinnedMemoryAllocator() const override {
    static auto* pinned = new Pinned;
    return pinned;
  }
};

// Reaches the protected members of a tensor.
struct Opened : TensorImpl {
  static constexpr auto keys = &Opened::key_set_;
  static constexpr auto device = &Opened::device_opt_;
};
}  // namespace

extern "C" {
void install(decltype(ask) answer) {
  ask = answer;
  impl::device_guard_impl_registry[static_cast<size_t>(DeviceType::CUDA)].store(new Guard);
  // A registry has already made the hooks, and keeps them for good. Neither object holds more than its class.
  static_assert(sizeof(Hooks) == sizeof(at::CUDAHooksInterface));
  new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) Hooks;
}

int64_t get_stream() { return current_stream; }
void set_stream(int64_t id) { current_stream = id; }

void label_storage(StorageImpl* storage, bool on_gpu) {
  storage->_mutable_data_ptr_no_checks().unsafe_set_device(on_gpu ? GPU : Device(DeviceType::CPU));
}

void label(TensorImpl* tensor, bool on_gpu) {
  if (!tensor->has_storage()) return;
  Device device = on_gpu ? GPU : Device(DeviceType::CPU);
  label_storage(tensor->unsafe_storage().unsafeGetStorageImpl(), on_gpu);
  tensor->*Opened::device = device;
  tensor->_change_backend_component_keys(device);
}

// From now on, every operator on this tensor or on a new view of it goes through the key's fallback.
void watch(TensorImpl* tensor) {
  tensor->*Opened::keys = tensor->key_set().add(DispatchKey::TESTING_ONLY_GenericWrapper);
}

void* start_of(TensorImpl* tensor) {
  if (!tensor->has_storage()) return nullptr;
  return tensor->unsafe_storage().unsafeGetStorageImpl()->_mutable_data_ptr_no_checks().get();
}

// The storage's bytes outlive it, until `release`.
void hold(StorageImpl* storage) {
  DataPtr& own = storage->_mutable_data_ptr_no_checks();
  void* data = own.get();
  held[data] = std::exchange(own, DataPtr(data, data, drop, own.device()));
}

void release(void* data) { held.erase(data); }

void* next_dropped() {
  std::lock_guard guard(lock);
  if (dropped.empty()) return nullptr;
  void* what = dropped.back();
  dropped.pop_back();
  return what;
}
}
