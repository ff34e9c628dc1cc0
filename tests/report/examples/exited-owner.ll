; Blocks of a cluster write to each other's shared memory, and exit.
; {finding: invalid-access, target: sm_90, grid: 2, block: 1, cluster: 2}
@tile = addrspace(3) global [128 x i32] undef, align 16
define ptx_kernel void @example(ptr addrspace(1) %out) {
  %g = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  call void @llvm.nvvm.barrier.cluster.arrive()
  call void @llvm.nvvm.barrier.cluster.wait()
  %peer = xor i32 %g, 1
  %remote = call ptr addrspace(7) @llvm.nvvm.mapa.shared.cluster(ptr addrspace(3) @tile, i32 %peer)
  store i32 1, ptr addrspace(7) %remote
  ret void
}
